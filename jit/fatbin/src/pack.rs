//! Writing a fatbin.

use crate::layout::{HEADER_SIZE, MAGIC, entry, flag, header, kind};

/// Packs named PTX modules under one architecture number, so that
/// [`select_ptx`](crate::Fatbin::select_ptx) always returns them all.
pub fn pack<'a>(
    architecture: u32,
    modules: impl IntoIterator<Item = (&'a str, &'a [u8])>,
) -> Vec<u8> {
    let mut bytes = MAGIC.to_vec();
    bytes.resize(HEADER_SIZE, 0);
    for (name, text) in modules {
        let mut head = vec![0; entry::MIN_SIZE as usize];
        append_terminated(&mut head, name.as_bytes());
        for (field, value) in [
            (entry::KIND, kind::PTX),
            (entry::REVISION, entry::CURRENT_REVISION),
            (entry::PAYLOAD_OFFSET, head.len() as u64),
            (entry::PAYLOAD_SIZE, (text.len() as u64 + 1).next_multiple_of(8)),
            (entry::ARCHITECTURE, architecture.into()),
            (entry::NAME_OFFSET, entry::MIN_SIZE),
            (entry::NAME_LENGTH, name.len() as u64),
            (entry::FLAGS, flag::ADDRESS_64),
        ] {
            field.write(&mut head, value);
        }
        bytes.extend(head);
        append_terminated(&mut bytes, text);
    }
    let entries_size = (bytes.len() - HEADER_SIZE) as u64;
    header::VERSION.write(&mut bytes, 1);
    header::SIZE.write(&mut bytes, HEADER_SIZE as u64);
    header::ENTRIES_SIZE.write(&mut bytes, entries_size);
    bytes
}

fn append_terminated(bytes: &mut Vec<u8>, text: &[u8]) {
    bytes.extend(text);
    bytes.resize((bytes.len() + 1).next_multiple_of(8), 0);
}
