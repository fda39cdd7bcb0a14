//! One traced process's folder: `modules/`, `captures/` and `blobs/`.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::format::{Blob, Capture, VERSION};

#[derive(Clone)]
pub struct Store(pub PathBuf);

impl Store {
    /// Every capture under `folder`, or the one that it names, in the order of launch.
    pub fn find(folder: &Path) -> Result<Vec<(Self, PathBuf)>> {
        let mut found = Vec::new();
        if folder.is_dir() {
            let mut children =
                fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>>>()?;
            children.sort();
            for child in children.iter().filter(|child| !child.is_symlink()) {
                found.extend(Self::find(child)?);
            }
        } else if let [_, captures, root, ..] = folder.ancestors().collect::<Vec<_>>()[..]
            && captures.ends_with("captures")
            && folder.extension().is_some_and(|extension| extension == "json")
        {
            found.push((Self(root.to_owned()), folder.to_owned()));
        }
        Ok(found)
    }

    /// Names come from files that may have been edited, and must not lead out of the store.
    fn path(&self, folder: &str, name: &str) -> Result<PathBuf> {
        ensure!(
            Path::new(name).file_name().is_some_and(|file| file == name),
            "{name:?} is no file name"
        );
        Ok(self.0.join(folder).join(name))
    }

    /// A file that exists has the same contents, since its name is their hash. It is whole, since
    /// it got its name last.
    fn write(
        &self,
        folder: &str,
        name: &str,
        contents: impl FnOnce() -> Result<Vec<u8>>,
    ) -> Result<()> {
        let path = self.path(folder, name)?;
        if !path.exists() {
            fs::create_dir_all(self.0.join(folder))?;
            let partial = path.with_extension(format!("{:?}", std::thread::current().id()));
            fs::write(&partial, contents()?)
                .with_context(|| format!("cannot write {}", path.display()))?;
            fs::rename(partial, path)?;
        }
        Ok(())
    }

    fn read(&self, folder: &str, name: &str) -> Result<Vec<u8>> {
        let path = self.path(folder, name)?;
        fs::read(&path).with_context(|| format!("cannot read {}", path.display()))
    }

    pub fn save_module(&self, name: &str, text: &str) -> Result<()> {
        self.write("modules", name, || Ok(text.into()))
    }

    pub fn module(&self, name: &str) -> Result<ptx::Source> {
        Ok(ptx::Source {
            name: name.to_owned(),
            text: String::from_utf8(self.read("modules", name)?)?,
        })
    }

    pub fn save_blob(&self, bytes: &[u8]) -> Result<Blob> {
        let name = blob_name(bytes);
        self.write("blobs", &name, || Ok(zstd::encode_all(bytes, 3)?)).map(|()| name)
    }

    pub fn blob(&self, name: &str, size: usize) -> Result<Vec<u8>> {
        use std::io::Read;
        let (packed, mut bytes) = (self.read("blobs", name)?, Vec::new());
        let read = zstd::Decoder::new(&packed[..])?.take(size as u64).read_to_end(&mut bytes);
        ensure!(
            read.is_ok_and(|read| read == size) && blob_name(&bytes) == name,
            "the blob {name} is damaged"
        );
        Ok(bytes)
    }

    pub(crate) fn save_capture(&self, name: &str, capture: &Capture) -> Result<()> {
        self.write("captures", &format!("{name}.json"), || Ok(serde_json::to_vec(capture)?))
    }
}

fn blob_name(bytes: &[u8]) -> Blob {
    format!("{:032x}.zst", xxhash_rust::xxh3::xxh3_128(bytes))
}

impl Capture {
    pub fn open(path: &Path) -> Result<Self> {
        let json: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
        ensure!(
            json["version"] == VERSION,
            "its version is {}, and this zluda reads version {VERSION}",
            json["version"]
        );
        Ok(serde_json::from_value(json)?)
    }
}
