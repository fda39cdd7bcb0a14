//! Running one comgr action: data sets in, data sets out.

use std::ffi::{CString, c_char};
use std::ptr;

use crate::api::{Action, Api, Functions, Kind, LANGUAGE_LLVM_IR, Owned};
use crate::{Error, TRIPLE};

pub struct Request<'a> {
    pub api: &'a Api,
    pub target: &'a str,
}

pub struct DataSet<'a>(Owned<'a>);

pub fn c_string(text: &str) -> Result<CString, Error> {
    CString::new(text).map_err(|_| Error::Failed {
        step: "passing an option",
        log: format!("{text:?} holds a NUL"),
    })
}

pub fn isa_name(target: &str) -> Result<CString, Error> {
    c_string(&format!("{TRIPLE}--{target}"))
}

impl<'a> Request<'a> {
    pub fn data(&self, kind: Kind, name: &str, bytes: &[u8]) -> Result<Owned<'a>, Error> {
        let (call, name) = (&self.api.call, c_string(name)?);
        // SAFETY: the handle is live, and comgr copies the bytes and the name.
        unsafe {
            let data =
                self.api.create(|out| call.create_data(kind, out), Functions::release_data)?;
            call.set_data(data.handle, bytes.len(), bytes.as_ptr())?;
            call.set_data_name(data.handle, name.as_ptr())?;
            Ok(data)
        }
    }

    pub fn input(&self, kind: Kind, name: &str, bytes: &[u8]) -> Result<DataSet<'a>, Error> {
        let set = self.empty_set()?;
        set.add(&self.data(kind, name, bytes)?).map(|()| set)
    }

    pub fn run(
        &self,
        action: Action,
        input: &DataSet,
        options: &[&str],
    ) -> Result<DataSet<'a>, Error> {
        let (api, call) = (self.api, &self.api.call);
        let (step, number) = action.describe();
        let (info, output, isa) = (api.action_info()?, self.empty_set()?, isa_name(self.target)?);
        let options =
            options.iter().map(|option| c_string(option)).collect::<Result<Vec<_>, _>>()?;
        let options: Vec<*const c_char> = options.iter().map(|option| option.as_ptr()).collect();
        // SAFETY: the handles are live, and the strings outlive the calls.
        let result = unsafe {
            call.action_info_set_isa_name(info.handle, isa.as_ptr()).map_err(|_| {
                Error::Failed {
                    step,
                    log: format!("this ROCm does not know the GPU {}", self.target),
                }
            })?;
            call.action_info_set_language(info.handle, api.number(LANGUAGE_LLVM_IR))?;
            call.action_info_set_option_list(info.handle, options.as_ptr(), options.len())?;
            call.action_info_set_logging(info.handle, true)?;
            call.do_action(api.number(number), info.handle, input.0.handle, output.0.handle)
        };
        match result {
            Ok(()) => Ok(output),
            Err(error) => {
                let log = output.first(Kind::Log).unwrap_or_else(|_| error.to_string().into());
                Err(Error::Failed { step, log: String::from_utf8_lossy(&log).trim().to_owned() })
            }
        }
    }

    fn empty_set(&self) -> Result<DataSet<'a>, Error> {
        // SAFETY: `create` passes a pointer to a live handle.
        let create = |out: &mut _| unsafe { self.api.call.create_data_set(out) };
        self.api.create(create, Functions::destroy_data_set).map(DataSet)
    }
}

impl DataSet<'_> {
    pub fn add(&self, data: &Owned) -> Result<(), Error> {
        // SAFETY: the handles are live, and the set takes a reference of its own.
        unsafe { self.0.api.call.data_set_add(self.0.handle, data.handle) }
    }

    /// The bytes of the set's first item of this kind.
    pub fn first(&self, kind: Kind) -> Result<Vec<u8>, Error> {
        let (api, call) = (self.0.api, &self.0.api.call);
        // SAFETY: the handles are live, and the buffer has the size that comgr asked for.
        unsafe {
            let find = |out: &mut _| call.action_data_get_data(self.0.handle, kind, 0, out);
            let data = api.create(find, Functions::release_data)?;
            let mut size = 0;
            call.get_data(data.handle, &mut size, ptr::null_mut())?;
            let mut bytes = vec![0; size];
            call.get_data(data.handle, &mut size, bytes.as_mut_ptr())?;
            Ok(bytes)
        }
    }
}
