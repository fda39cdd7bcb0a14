//! What we read back from disk: cache entries, overrides, and a trace's captures. The first byte says
//! which.

use std::fs;
use std::path::Path;

use jit::{Cache, Code, Key};
use ptx::interface::{Abi, Interface, VariableId};
use replay::{Capture, Store};
use tempfile::TempDir;

const CAPTURE: &str = "tests/programs/data/capture-v1";
/// What the stored entry holds.
const CONTENTS: &[u8] = b"the contents of an entry";

const READERS: [fn(&Path, &[u8]) -> bool; 5] = [entry, record, code_object, capture, blob];

pub fn read(bytes: &[u8]) -> bool {
    thread_local!(static FOLDER: TempDir = tempfile::tempdir().unwrap());
    let Some((&choice, bytes)) = bytes.split_first() else { return false };
    FOLDER.with(|folder| READERS[usize::from(choice) % READERS.len()](folder.path(), bytes))
}

fn cache(folder: &Path) -> (Cache, Key) {
    (Cache::open(Some(folder.join("cache"))).unwrap(), Key::of("key"))
}

/// A file of the cache gives what was put there, or nothing.
fn entry(folder: &Path, bytes: &[u8]) -> bool {
    let (cache, key) = cache(folder);
    cache.put_bytes(key, CONTENTS);
    fs::write(cache.folder().join(key.to_string()), bytes).unwrap();
    cache.get_bytes(key).inspect(|found| assert_eq!(found, CONTENTS)).is_some()
}

/// What lies behind the checksum.
fn record(folder: &Path, bytes: &[u8]) -> bool {
    let (cache, key) = cache(folder);
    cache.put_bytes(key, bytes);
    cache.get::<Interface>(key).is_some() | cache.get::<Abi>(key).is_some()
}

fn code_object(_: &Path, bytes: &[u8]) -> bool {
    let code = Code::hand_made("k", bytes.to_vec(), |_| Ok(VariableId(0)));
    code.inspect(|code| assert_eq!(code.with_addresses(|_| 1).len(), bytes.len())).is_ok()
}

fn capture(folder: &Path, bytes: &[u8]) -> bool {
    let (path, store) = (folder.join("capture.json"), Store(harness::source(CAPTURE)));
    fs::write(&path, bytes).unwrap();
    Capture::open(&path).is_ok_and(|capture| {
        capture.sources.iter().all(|name| store.module(name).is_ok())
            & capture.regions.iter().all(|it| store.blob(&it.contents.before, it.size).is_ok())
    })
}

/// A blob gives what its name promises, or nothing.
fn blob(folder: &Path, bytes: &[u8]) -> bool {
    let store = Store(folder.to_owned());
    let name = store.save_blob(CONTENTS).unwrap();
    fs::write(folder.join("blobs").join(&name), bytes).unwrap();
    store.blob(&name, CONTENTS.len()).inspect(|found| assert_eq!(found, CONTENTS)).is_ok()
}

pub fn seeds() -> Vec<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let ((cache, key), store) = (cache(folder.path()), Store(folder.path().to_owned()));
    let written = |file| vec![fs::read(file).unwrap()];
    cache.put_bytes(key, CONTENTS);
    let entries = written(cache.folder().join(key.to_string()));
    let interface = |text| {
        let source = ptx::Source { name: String::new(), text: String::from_utf8(text).unwrap() };
        cache.put(key, ptx::Program::new(vec![source]).ok()?.interface());
        cache.get_bytes(key)
    };
    let seeds = [
        entries,
        crate::read_files("ptx/tests/snapshots", "ptx").filter_map(interface).collect(),
        crate::machine_code::seeds(),
        crate::read_files(&format!("{CAPTURE}/captures"), "json").collect(),
        written(folder.path().join("blobs").join(store.save_blob(CONTENTS).unwrap())),
    ];
    let tagged = seeds
        .into_iter()
        .zip(0..)
        .map(|(seeds, tag)| seeds.into_iter().map(move |seed| [vec![tag], seed].concat()));
    tagged.flatten().collect()
}
