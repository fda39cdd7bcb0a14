//! What the metadata of a code object says of its kernel.

use std::ffi::CStr;

use crate::Error;
use crate::action::Request;
use crate::api::{Functions, Kind, Owned};

pub struct Metadata<'a>(Owned<'a>);

impl<'a> Metadata<'a> {
    pub fn of_first_kernel(request: &Request<'a>, object: &[u8]) -> Result<Self, Error> {
        let (api, data) = (request.api, request.data(Kind::Relocatable, "kernel.o", object)?);
        // SAFETY: the data is live.
        let read = |out: &mut _| unsafe { api.call.get_data_metadata(data.handle, out) };
        let kernels =
            Self(api.create(read, Functions::destroy_metadata)?).get(c"amdhsa.kernels")?;
        // SAFETY: the list is live, and comgr checks the index.
        let first = |out: &mut _| unsafe { api.call.index_list_metadata(kernels.0.handle, 0, out) };
        api.create(first, Functions::destroy_metadata).map(Self)
    }

    fn get(&self, key: &CStr) -> Result<Self, Error> {
        let Owned { api, handle, .. } = self.0;
        // SAFETY: the node is live, and the key is a C string.
        let find = |out: &mut _| unsafe { api.call.metadata_lookup(handle, key.as_ptr(), out) };
        api.create(find, Functions::destroy_metadata).map(Self)
    }

    pub fn number(&self, key: &CStr) -> Result<u32, Error> {
        let (node, call, mut size) = (self.get(key)?, &self.0.api.call, 0);
        // SAFETY: the node is live, and the buffer has the size that comgr asked for.
        let text = unsafe {
            call.get_metadata_string(node.0.handle, &mut size, std::ptr::null_mut())?;
            let mut text = vec![0; size];
            call.get_metadata_string(node.0.handle, &mut size, text.as_mut_ptr())?;
            text
        };
        let text = String::from_utf8_lossy(&text);
        text.trim_end_matches('\0').parse().map_err(|_| Error::Failed {
            step: "reading the metadata",
            log: format!("{key:?} is {text:?}"),
        })
    }
}
