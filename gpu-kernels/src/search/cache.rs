//! The file that keeps each device's tuned shapes.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Tuning;
use crate::runtime::DeviceInfo;

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Cache {
    version: u32,
    devices: BTreeMap<String, Tuning>,
}

fn key(device: &DeviceInfo) -> String {
    format!("{}; {}; {}", device.backend, device.name, device.driver)
}

/// A file that is missing, damaged or of another version holds nothing.
fn read(path: &Path) -> BTreeMap<String, Tuning> {
    let cache = std::fs::read(path).ok().and_then(|bytes| serde_json::from_slice::<Cache>(&bytes).ok());
    cache.filter(|cache| cache.version == VERSION).map(|cache| cache.devices).unwrap_or_default()
}

pub(crate) fn load(path: &Path, device: &DeviceInfo) -> Option<Tuning> {
    read(path).remove(&key(device))
}

/// Adds or replaces one device's entry. A reader never sees half a file.
pub(crate) fn store(path: &Path, device: &DeviceInfo, tuning: Tuning) -> io::Result<()> {
    let mut devices = read(path);
    devices.insert(key(device), tuning);
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(io::ErrorKind::IsADirectory)?;
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec_pretty(&Cache { version: VERSION, devices })?)?;
    file.persist(&path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::search::shape::{Architecture, Variant};
    use crate::{Backend, SadThreads};

    fn device(driver: &str) -> DeviceInfo {
        let (name, driver) = ("Card".into(), driver.into());
        DeviceInfo { backend: Backend::Wgpu, index: 0, name, driver, software: false, nvidia: false }
    }

    fn tuning(threads: SadThreads) -> Tuning {
        Architecture::Unknown.tuning(&[Variant::PORTABLE]).with_sad_threads(threads)
    }

    #[test]
    fn entries_are_kept_by_device_and_driver() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/tuning.json");
        store(&path, &device("1"), tuning(SadThreads::One)).unwrap();
        store(&path, &device("2"), tuning(SadThreads::Two)).unwrap();
        assert_eq!(load(&path, &device("1")), Some(tuning(SadThreads::One)));
        assert_eq!(load(&path, &device("2")), Some(tuning(SadThreads::Two)));
        assert_eq!(load(&path, &device("3")), None);
    }

    #[test]
    fn a_damaged_file_is_ignored_and_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("tuning.json");
        store(&path, &device("1"), tuning(SadThreads::One)).unwrap();
        let good = std::fs::read_to_string(&path).unwrap();
        for damaged in [&good[..good.len() / 2], "", &good.replace("\"version\": 1", "\"version\": 2")] {
            std::fs::write(&path, damaged).unwrap();
            assert_eq!(load(&path, &device("1")), None);
            store(&path, &device("1"), tuning(SadThreads::Two)).unwrap();
            assert_eq!(load(&path, &device("1")), Some(tuning(SadThreads::Two)));
        }
    }
}
