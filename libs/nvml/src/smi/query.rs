//! `--query-gpu` and `--query-compute-apps`.

use library_nvml::backends::processes::{self, Process};
use library_nvml::backends::sysfs::Sensor;
use library_nvml::facts::{Facts, Machine};

/// What a line is about.
struct Subject<'a> {
    gpu: &'a Facts,
    gpu_count: usize,
    process: Option<Process>,
}

enum Source {
    Computed(fn(&Subject) -> Option<String>),
    Reading(Sensor),
    /// A sensor whose unit is the milliwatt.
    Watts(Sensor),
    Fixed(&'static str),
    Absent,
}
use Source::{Absent, Computed, Fixed, Reading, Watts};

/// The name in the header and its other spellings, the unit, and where the value comes from.
type Field = (&'static str, &'static str, Source);

fn text(value: impl ToString) -> Option<String> {
    Some(value.to_string())
}

#[rustfmt::skip]
const GPU_FIELDS: &[Field] = &[
    ("timestamp", "", Computed(|_| text(crate::clock::stamp()))),
    ("driver_version", "", Computed(|_| text(crate::DRIVER_VERSION))),
    ("count", "", Computed(|it| text(it.gpu_count))),
    ("index", "", Computed(|it| text(it.gpu.index))),
    ("name gpu_name", "", Computed(|it| text(&it.gpu.name))),
    ("uuid gpu_uuid", "", Computed(|it| text(it.gpu.uuid_text()))),
    ("compute_cap", "", Computed(|it| text(it.gpu.capability.map(|it| it.to_string()).join(".")))),
    ("pci.bus_id gpu_bus_id", "", Computed(|it| text(it.gpu.bus_id()))),
    ("pci.domain", "", Computed(|it| Some(format!("0x{:04X}", it.gpu.pci[0])))),
    ("pci.bus", "", Computed(|it| Some(format!("0x{:02X}", it.gpu.pci[1])))),
    ("pci.device", "", Computed(|it| Some(format!("0x{:02X}", it.gpu.pci[2])))),
    ("pci.device_id", "", Computed(|it| Some(format!("0x{:08X}", it.gpu.pci_ids()[0])))),
    ("pci.sub_device_id", "", Computed(|it| Some(format!("0x{:08X}", it.gpu.pci_ids()[1])))),
    ("pcie.link.gen.current pcie.link.gen.gpucurrent", "", Reading(Sensor::LinkGeneration)),
    ("pcie.link.gen.max pcie.link.gen.gpumax", "", Reading(Sensor::TopLinkGeneration)),
    ("pcie.link.width.current", "", Reading(Sensor::LinkWidth)),
    ("pcie.link.width.max", "", Reading(Sensor::TopLinkWidth)),
    ("memory.total", "MiB", Computed(|it| text(it.gpu.memory >> 20))),
    ("memory.reserved", "MiB", Fixed("0")),
    ("memory.used", "MiB", Computed(|it| text(it.gpu.used_memory() >> 20))),
    ("memory.free", "MiB", Computed(|it| text((it.gpu.memory - it.gpu.used_memory()) >> 20))),
    ("utilization.gpu", "%", Reading(Sensor::Busy)),
    ("utilization.memory", "%", Reading(Sensor::MemoryBusy)),
    ("utilization.encoder", "%", Absent),
    ("utilization.decoder", "%", Absent),
    ("temperature.gpu", "", Reading(Sensor::Temperature)),
    ("temperature.memory", "", Absent),
    ("fan.speed", "%", Reading(Sensor::Fan)),
    ("power.draw power.draw.average power.draw.instant", "W", Watts(Sensor::Power)),
    ("power.limit", "W", Watts(Sensor::PowerLimit)),
    ("enforced.power.limit", "W", Watts(Sensor::PowerLimit)),
    ("power.default_limit", "W", Absent),
    ("power.max_limit", "W", Absent),
    ("clocks.current.graphics clocks.gr", "MHz", Reading(Sensor::ShaderClock)),
    ("clocks.current.sm clocks.sm", "MHz", Reading(Sensor::ShaderClock)),
    ("clocks.current.memory clocks.mem", "MHz", Reading(Sensor::MemoryClock)),
    ("clocks.max.graphics clocks.max.gr", "MHz", Computed(|it| text(it.gpu.top_clocks[0]))),
    ("clocks.max.sm", "MHz", Computed(|it| text(it.gpu.top_clocks[0]))),
    ("clocks.max.memory clocks.max.mem", "MHz", Computed(|it| text(it.gpu.top_clocks[1]))),
    ("clocks_event_reasons.supported clocks_throttle_reasons.supported", "", Absent),
    ("clocks_event_reasons.active clocks_throttle_reasons.active", "", Absent),
    ("clocks_event_reasons.gpu_idle clocks_throttle_reasons.gpu_idle", "", Absent),
    ("clocks_event_reasons.applications_clocks_setting clocks_throttle_reasons.applications_clocks_setting", "", Absent),
    ("clocks_event_reasons.sw_power_cap clocks_throttle_reasons.sw_power_cap", "", Absent),
    ("clocks_event_reasons.hw_slowdown clocks_throttle_reasons.hw_slowdown", "", Absent),
    ("clocks_event_reasons.hw_thermal_slowdown clocks_throttle_reasons.hw_thermal_slowdown", "", Absent),
    ("clocks_event_reasons.hw_power_brake_slowdown clocks_throttle_reasons.hw_power_brake_slowdown", "", Absent),
    ("clocks_event_reasons.sw_thermal_slowdown clocks_throttle_reasons.sw_thermal_slowdown", "", Absent),
    ("clocks_event_reasons.sync_boost clocks_throttle_reasons.sync_boost", "", Absent),
    ("compute_mode", "", Fixed("Default")),
    ("persistence_mode", "", Fixed("Disabled")),
    ("serial gpu_serial", "", Absent),
    ("vbios_version", "", Absent),
    ("pstate", "", Absent),
    ("display_active", "", Absent),
    ("display_mode", "", Absent),
    ("ecc.mode.current", "", Absent),
    ("mig.mode.current", "", Absent),
];

#[rustfmt::skip]
const PROCESS_FIELDS: &[Field] = &[
    ("timestamp", "", Computed(|_| text(crate::clock::stamp()))),
    ("gpu_name", "", Computed(|it| text(&it.gpu.name))),
    ("gpu_uuid", "", Computed(|it| text(it.gpu.uuid_text()))),
    ("gpu_bus_id", "", Computed(|it| text(it.gpu.bus_id()))),
    ("gpu_serial", "", Absent),
    ("pid", "", Computed(|it| text(it.process?.id))),
    ("process_name name", "", Computed(|it| processes::name(it.process?.id))),
    ("used_gpu_memory used_memory", "MiB", Computed(|it| text(it.process?.memory >> 20))),
];

fn fields(of_processes: bool) -> &'static [Field] {
    if of_processes { PROCESS_FIELDS } else { GPU_FIELDS }
}

pub fn help(of_processes: bool) -> String {
    let line = |field: &Field| format!("\"{}\"\n", field.0.replace(' ', "\" or \""));
    fields(of_processes).iter().map(line).collect()
}

#[derive(Clone, Copy, Default)]
pub struct Format {
    pub no_header: bool,
    no_units: bool,
}

impl Format {
    pub fn parse(list: &str) -> Result<Self, String> {
        let mut format = Self::default();
        for word in list.split(',') {
            match word.trim() {
                "csv" => {}
                "noheader" => format.no_header = true,
                "nounits" => format.no_units = true,
                _ => return Err(format!("Format modifier \"{word}\" is not recognized.")),
            }
        }
        Ok(format)
    }
}

pub struct Query {
    fields: Vec<&'static Field>,
    of_processes: bool,
}

impl Query {
    pub fn parse(list: &str, of_processes: bool) -> Result<Self, String> {
        let find = |name: &str| {
            let is_it = |field: &&Field| field.0.split(' ').any(|it| it == name.trim());
            let field = fields(of_processes).iter().find(is_it);
            field.ok_or_else(|| format!("Field \"{name}\" is not a valid field to query."))
        };
        Ok(Self { fields: list.split(',').map(find).collect::<Result<_, _>>()?, of_processes })
    }

    pub fn answer(&self, machine: &Machine, gpus: &[&Facts], format: Format) -> String {
        let line = |cell: &dyn Fn(&Field) -> String| {
            Vec::from_iter(self.fields.iter().map(|field| cell(field))).join(", ") + "\n"
        };
        let mut answer = String::new();
        if !format.no_header {
            answer += &line(&|(names, unit, _)| {
                let name = names.split(' ').next().unwrap_or_default();
                if unit.is_empty() { name.to_owned() } else { format!("{name} [{unit}]") }
            });
        }
        for &gpu in gpus {
            let processes = match self.of_processes {
                true => processes::compute(gpu).into_iter().map(Some).collect(),
                false => vec![None],
            };
            for process in processes {
                let subject = Subject { gpu, gpu_count: machine.devices.len(), process };
                answer += &line(&|(_, unit, source)| match source.value(&subject) {
                    None => "[N/A]".to_owned(),
                    Some(value) if format.no_units || unit.is_empty() => value,
                    Some(value) => format!("{value} {unit}"),
                });
            }
        }
        answer
    }
}

impl Source {
    fn value(&self, subject: &Subject) -> Option<String> {
        match self {
            Computed(compute) => compute(subject),
            Reading(sensor) => text(sensor.read(subject.gpu.pci)?),
            Watts(sensor) => Some(format!("{:.2}", sensor.read(subject.gpu.pci)? as f64 / 1000.0)),
            Fixed(value) => text(value),
            Absent => None,
        }
    }
}
