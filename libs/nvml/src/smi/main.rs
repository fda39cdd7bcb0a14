//! Stands in for `nvidia-smi`, which scripts run to find the GPUs and their memory.

mod clock;
mod query;
mod table;

use std::io::Write;
use std::process::ExitCode;
use std::time::Duration;

use library_nvml::backends::driver;
use library_nvml::facts::{DRIVER_VERSION, Facts, Machine, parse_address};
use query::Query;

const HELP: &str = "\
zluda's stand-in for nvidia-smi. With no option it prints a table of the GPUs and their processes.

  -L, --list-gpus                 List the GPUs
  --query-gpu=FIELD,...           Print these fields of each GPU; --help-query-gpu lists them
  --query-compute-apps=FIELD,...  The same for each process; --help-query-compute-apps lists them
  --format=csv[,noheader][,nounits]
  -i, --id=ID,...                 Only these GPUs, by index, UUID or PCI address
  -l, --loop[=SECONDS]            Repeat, by default every five seconds
  -lms, --loop-ms=MILLISECONDS
  --version
";

/// NVIDIA's exit status, and a message.
struct Failure(u8, String);

fn invalid(message: String) -> Failure {
    Failure(2, message)
}

#[derive(Default)]
enum Task {
    #[default]
    Table,
    List,
    Version,
    Query(Query),
    Print(String),
}

#[derive(Default)]
struct Options {
    task: Task,
    format: query::Format,
    ids: Option<String>,
    period: Option<Duration>,
}

/// NVIDIA's options have one dash before several letters, which the usual parsers do not allow.
fn parse(words: impl Iterator<Item = String>) -> Result<Options, Failure> {
    let (mut words, mut options) = (words.peekable(), Options::default());
    while let Some(word) = words.next() {
        let (name, attached) = word.split_once('=').map_or((&*word, None), |it| (it.0, Some(it.1)));
        let mut value = || {
            let value =
                attached.map(str::to_owned).or_else(|| words.next_if(|it| !it.starts_with('-')));
            value.ok_or_else(|| invalid(format!("{name} needs a value")))
        };
        let period = |text: &str, unit: fn(u64) -> Duration| {
            let number = text.parse().ok().filter(|&number| number > 0);
            number.map(unit).ok_or_else(|| invalid(format!("{name} needs a positive number")))
        };
        match name {
            "-h" | "--help" => options.task = Task::Print(HELP.to_owned()),
            "--help-query-gpu" => options.task = Task::Print(query::help(false)),
            "--help-query-compute-apps" => options.task = Task::Print(query::help(true)),
            "--version" => options.task = Task::Version,
            "-L" | "--list-gpus" => options.task = Task::List,
            "--query-gpu" | "--query-compute-apps" => {
                let query = Query::parse(&value()?, name != "--query-gpu");
                options.task = Task::Query(query.map_err(invalid)?);
            }
            "--format" => options.format = query::Format::parse(&value()?).map_err(invalid)?,
            "-i" | "--id" => options.ids = Some(value()?),
            "-l" | "--loop" => {
                let seconds = value().unwrap_or_else(|_| "5".to_owned());
                options.period = Some(period(&seconds, Duration::from_secs)?);
            }
            "-lms" | "--loop-ms" => {
                options.period = Some(period(&value()?, Duration::from_millis)?)
            }
            _ => return Err(invalid(format!("not supported: nvidia-smi {name}; see --help"))),
        }
    }
    Ok(options)
}

fn choose<'a>(machine: &'a Machine, ids: Option<&str>) -> Result<Vec<&'a Facts>, Failure> {
    let find = |id: &str| {
        let is_it = |device: &&Facts| {
            id.parse() == Ok(device.index)
                || id.eq_ignore_ascii_case(&device.uuid_text())
                || parse_address(id) == Some(device.pci)
        };
        machine.devices.iter().find(is_it).ok_or(Failure(6, "No devices were found".to_owned()))
    };
    ids.map_or(Ok(machine.devices.iter().collect()), |ids| ids.split(',').map(find).collect())
}

/// Returns whether anyone is still reading.
fn print(text: &str) -> bool {
    std::io::stdout().write_all(host::log::printable(text).as_bytes()).is_ok()
}

fn run() -> Result<(), Failure> {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let Options { task, mut format, ids, period } = parse(words)?;
    if let Task::Print(text) = &task {
        print(text);
        return Ok(());
    }
    let machine =
        driver::ask().map_err(|why| Failure(9, format!("NVIDIA-SMI has failed: {why}")))?;
    let devices = choose(&machine, ids.as_deref())?;
    let cuda = format!("{}.{}", machine.cuda_version / 1000, machine.cuda_version % 1000 / 10);
    loop {
        let line =
            |it: &&Facts| format!("GPU {}: {} (UUID: {})\n", it.index, it.name, it.uuid_text());
        let text = match &task {
            Task::Table => table::draw(&devices, DRIVER_VERSION, &cuda),
            Task::List => devices.iter().map(line).collect(),
            Task::Query(query) => query.answer(&machine, &devices, format),
            Task::Print(text) => text.clone(),
            Task::Version => format!(
                "NVIDIA-SMI version  : {DRIVER_VERSION}\nNVML version        : {}\n\
                 DRIVER version      : {DRIVER_VERSION}\nCUDA Version        : {cuda}\n",
                DRIVER_VERSION.rsplit_once('.').map_or(DRIVER_VERSION, |(release, _)| release)
            ),
        };
        let (true, Some(period)) = (print(&text), period) else { return Ok(()) };
        std::thread::sleep(period);
        format.no_header = true;
    }
}

fn main() -> ExitCode {
    let Err(Failure(status, message)) = run() else { return ExitCode::SUCCESS };
    eprintln!("{}", host::log::printable(&message));
    ExitCode::from(status)
}
