//! CUDA_VISIBLE_DEVICES.

use crate::prelude::*;

/// The indices that `list` shows, in its order. It ends at the first entry that names no device.
///
/// A device answers to two UUIDs: the one that we report, and the one that earlier releases did.
pub fn select(list: &str, uuids: &[[[u8; 16]; 2]]) -> Result<Vec<usize>> {
    let mut shown = Vec::new();
    for index in list.split(',').map_while(|entry| resolve(entry.trim(), uuids)) {
        require(!shown.contains(&index), Error::InvalidDevice)?;
        shown.push(index);
    }
    Ok(shown)
}

/// An entry is an index, or `GPU-` and enough of a UUID to tell it from the others.
fn resolve(entry: &str, uuids: &[[[u8; 16]; 2]]) -> Option<usize> {
    let Some(prefix) = entry.strip_prefix("GPU-") else {
        return entry.parse().ok().filter(|&index| index < uuids.len());
    };
    let prefix = prefix.replace('-', "").to_ascii_lowercase();
    let fits =
        |&uuid: &[u8; 16]| format!("{:032x}", u128::from_be_bytes(uuid)).starts_with(&prefix);
    let matches = |&index: &usize| uuids[index].iter().any(fits);
    let mut found = (0..uuids.len()).filter(matches);
    found.next().filter(|_| found.next().is_none())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_choose_and_order_devices() {
        let mut uuids = [0xab, 0xab, 0x01].map(|byte| [[byte; 16], [!byte; 16]]);
        uuids[1][0][4] = 0xcd;
        for (list, expected) in [
            ("2, 0", &[2, 0][..]),
            ("0,2,-1,1", &[0, 2]),
            ("1,3,0", &[1]),
            ("", &[]),
            ("GPU-01,GPU-abababab-CD", &[2, 1]),
            ("GPU-fefe", &[2]),
            ("GPU-abab,0", &[]),
        ] {
            assert_eq!(select(list, &uuids).as_deref(), Ok(expected), "{list}");
        }
        assert_eq!(select("0,0", &uuids), Err(Error::InvalidDevice));
    }
}
