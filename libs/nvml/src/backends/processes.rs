//! The processes that Linux shows on a GPU. `root` is `/` but in tests.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::driver;
use crate::facts::{Facts, parse_address};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Process {
    pub id: u32,
    pub memory: u64,
}

/// Where the kernel's compute driver does not know the device, only this process can be seen.
pub fn compute(device: &Facts) -> Vec<Process> {
    let own = || Some(Process { id: std::process::id(), memory: driver::own_memory(device)? });
    computing("/".as_ref(), device.pci).unwrap_or_else(|| Vec::from_iter(own()))
}

/// Other users' processes are hidden from all but root.
pub fn graphics(device: &Facts) -> Vec<Process> {
    drawing("/".as_ref(), device.pci)
}

/// The first word of its command.
pub fn name(id: u32) -> Option<String> {
    let Ok(command) = fs::read(format!("/proc/{id}/cmdline")) else {
        let own = std::env::args_os().next().filter(|_| id == std::process::id())?;
        return Some(own.to_string_lossy().into_owned());
    };
    Some(String::from_utf8_lossy(command.split(|&byte| byte == 0).next()?).into_owned())
}

fn entries(folder: PathBuf) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The entries whose names are numbers, in order.
fn numbered(folder: PathBuf) -> BTreeMap<u32, PathBuf> {
    let number = |path: &Path| path.file_name()?.to_str()?.parse().ok();
    entries(folder).filter_map(|path| Some((number(&path)?, path))).collect()
}

/// The word after `key` on a line.
fn value<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    let mut lines = text.lines().map(str::split_whitespace);
    lines.find_map(|mut words| (words.next() == Some(key)).then(|| words.next())?)
}

fn computing(root: &Path, [domain, bus, slot]: [u32; 3]) -> Option<Vec<Process>> {
    let kfd = root.join("sys/class/kfd/kfd");
    let gpu = entries(kfd.join("topology/nodes")).find_map(|node| {
        let properties = fs::read_to_string(node.join("properties")).ok()?;
        let number = |key| value(&properties, key)?.parse::<u32>().ok();
        let is_it = number("domain")? == domain && number("location_id")? >> 3 == bus << 5 | slot;
        // A CPU's ID is 0.
        fs::read_to_string(node.join("gpu_id")).ok().filter(|id| is_it && id.trim() != "0")
    })?;
    let process = |(id, folder): (u32, PathBuf)| {
        let bytes = fs::read_to_string(folder.join(format!("vram_{}", gpu.trim()))).ok()?;
        Some(Process { id, memory: bytes.trim().parse().ok().filter(|&bytes| bytes > 0)? })
    };
    Some(numbered(kfd.join("proc")).into_iter().filter_map(process).collect())
}

fn drawing(root: &Path, pci: [u32; 3]) -> Vec<Process> {
    // HIP opens the same device files.
    let Some(computing) = computing(root, pci) else { return Vec::new() };
    let process = |(id, folder): (u32, PathBuf)| {
        let client = |link: PathBuf| {
            fs::read_link(&link).ok().filter(|file| file.starts_with("/dev/dri"))?;
            let text = fs::read_to_string(folder.join("fdinfo").join(link.file_name()?)).ok()?;
            parse_address(value(&text, "drm-pdev:")?).filter(|&address| address == pci)?;
            let kibibytes: u64 = value(&text, "drm-memory-vram:")?.parse().ok()?;
            Some((value(&text, "drm-client-id:")?.to_owned(), kibibytes << 10))
        };
        // Several descriptors may be one client.
        let clients: BTreeMap<_, _> = entries(folder.join("fd")).filter_map(client).collect();
        let process = Process { id, memory: clients.values().sum() };
        (process.memory > 0 && computing.iter().all(|it| it.id != id)).then_some(process)
    };
    numbered(root.join("proc")).into_iter().filter_map(process).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn each_process_is_listed_once_and_on_its_own_device() {
        let root = tempfile::tempdir().unwrap();
        let place = |name: String| {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            path
        };
        for (file, text) in [
            ("topology/nodes/0/properties", "location_id 0\ndomain 0\n"),
            ("topology/nodes/0/gpu_id", "0\n"),
            ("topology/nodes/1/properties", "location_id 3072\ndomain 0\n"),
            ("topology/nodes/1/gpu_id", "5151\n"),
            ("proc/70/vram_5151", "8192\n"),
            ("proc/71/vram_5151", "0\n"),
            ("proc/71/vram_6262", "4096\n"),
        ] {
            fs::write(place(format!("sys/class/kfd/kfd/{file}")), text).unwrap();
        }
        for (id, file, client, bus) in
            [(70, 3, 1, 12), (80, 3, 2, 12), (80, 4, 2, 12), (80, 5, 3, 12), (90, 3, 4, 13)]
        {
            let text = format!(
                "drm-client-id:\t{client}\ndrm-pdev:\t0000:{bus:02x}:00.0\ndrm-memory-vram:\t3 KiB\n"
            );
            fs::write(place(format!("proc/{id}/fdinfo/{file}")), text).unwrap();
            let link = place(format!("proc/{id}/fd/{file}"));
            std::os::unix::fs::symlink("/dev/dri/renderD128", link).unwrap();
        }
        assert_eq!(
            computing(root.path(), [0, 12, 0]),
            Some(vec![Process { id: 70, memory: 8192 }])
        );
        assert_eq!(drawing(root.path(), [0, 12, 0]), [Process { id: 80, memory: 6144 }]);
        assert_eq!(computing(root.path(), [0, 0, 0]), None);
    }
}
