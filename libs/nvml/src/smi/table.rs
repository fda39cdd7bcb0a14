//! The table that `nvidia-smi` prints by default. Scripts search it, so the columns are NVIDIA's.

use library_nvml::backends::processes;
use library_nvml::backends::sysfs::Sensor;
use library_nvml::facts::Facts;

const COLUMNS: [usize; 3] = [41, 24, 22];
const WIDTH: usize = 89;

const GPU_HEADINGS: [[&str; 3]; 3] = [
    ["GPU  Name                 Persistence-M", "Bus-Id          Disp.A", "Volatile Uncorr. ECC"],
    ["Fan  Temp   Perf          Pwr:Usage/Cap", "Memory-Usage", "GPU-Util  Compute M."],
    ["", "", "MIG M."],
];

fn rule(end: char, fill: &str, columns: &[usize]) -> String {
    let parts = Vec::from_iter(columns.iter().map(|&width| fill.repeat(width)));
    format!("{end}{}{end}\n", parts.join("+"))
}

fn row(cells: [&str; 3]) -> String {
    let cell = |(text, width): (&str, usize)| format!(" {text:>0$} |", width - 2);
    format!("|{}\n", String::from_iter(cells.into_iter().zip(COLUMNS).map(cell)))
}

fn wide_row(left: &str, right: &str) -> String {
    format!("| {left:<0$}{right} |\n", WIDTH - 2 - right.len())
}

fn gpu_rows(gpu: &Facts) -> String {
    let read = |sensor: Sensor, divisor: u64, unit: &str| {
        sensor.read(gpu.pci).map_or("N/A".to_owned(), |value| format!("{}{unit}", value / divisor))
    };
    let (fan, temperature) = (read(Sensor::Fan, 1, "%"), read(Sensor::Temperature, 1, "C"));
    let [power, limit] = [Sensor::Power, Sensor::PowerLimit].map(|it| read(it, 1000, "W"));
    let name = format!("{:3}  {:<30.30} Off", gpu.index, gpu.name);
    let health = format!("{fan:>3} {temperature:>5}   N/A {power:>15} / {limit:>5}");
    let memory = format!("{}MiB / {:6}MiB", gpu.used_memory() >> 20, gpu.memory >> 20);
    let load = format!("{}      Default", read(Sensor::Busy, 1, "%"));
    row([&name, &format!("{} N/A", gpu.bus_id()), "N/A"])
        + &row([&health, &memory, &load])
        + &row(["", "", "N/A"])
        + &rule('+', "-", &COLUMNS)
}

fn process_rows(gpu: &Facts) -> String {
    let kinds = [('C', processes::compute(gpu)), ('G', processes::graphics(gpu))];
    let mut rows = String::new();
    for (kind, process) in kinds.iter().flat_map(|(kind, all)| all.iter().map(move |it| (kind, it)))
    {
        let name = processes::name(process.id).unwrap_or_default();
        let name = &name[name.ceil_char_boundary(name.len().saturating_sub(36))..];
        let left = format!("{:4}   N/A  N/A {:15}      {kind}   {name}", gpu.index, process.id);
        rows += &wide_row(&left, &format!("{}MiB", process.memory >> 20));
    }
    rows
}

pub fn draw(gpus: &[&Facts], driver: &str, cuda: &str) -> String {
    let versions =
        format!("NVIDIA-SMI {driver:<22} Driver Version: {driver:<14} CUDA Version: {cuda}");
    let processes = String::from_iter(gpus.iter().map(|gpu| process_rows(gpu)));
    let edge = || rule('+', "-", &[WIDTH]);
    [
        crate::clock::heading() + "\n",
        edge(),
        wide_row(&versions, ""),
        rule('+', "-", &COLUMNS),
        GPU_HEADINGS.map(row).concat(),
        rule('|', "=", &COLUMNS),
        gpus.iter().map(|gpu| gpu_rows(gpu)).collect(),
        "\n".to_owned(),
        edge(),
        wide_row("Processes:", ""),
        wide_row(" GPU   GI   CI              PID   Type   Process name", "GPU Memory"),
        wide_row("       ID   ID", "Usage     "),
        rule('|', "=", &[WIDTH]),
        if processes.is_empty() { wide_row(" No running processes found", "") } else { processes },
        edge(),
    ]
    .concat()
}
