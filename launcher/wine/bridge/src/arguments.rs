//! The arguments that mean something else on Linux, found by their types.

use std::any::Any;
use std::ffi::{CStr, CString};

use cuda_types::*;
use linux_calls::Caller;

use crate::graphics::{self, Import};

/// One call's translations.
#[derive(Default)]
pub struct Marshaller {
    symbol: &'static str,
    error: Option<CUresult>,
    path: CString,
    host: CUDA_HOST_NODE_PARAMS,
    /// The program's structures that hold a thunk, during the call or after it.
    host_out: Option<*mut CUDA_HOST_NODE_PARAMS>,
    node: Option<*mut CUgraphNodeParams>,
    function_out: Option<*mut usize>,
    table_out: Option<*mut usize>,
    table_id: Option<*const CUuuid>,
    luid_out: Option<*mut [c_char; 8]>,
    node_mask_out: Option<*mut c_uint>,
    device: CUdevice,
    /// A function that is asked for by name, and that the Linux driver does not have.
    own_function: Option<usize>,
    status_out: Option<*mut c_uint>,
    import: Option<Box<Import>>,
}

/// # Safety
/// `T` must be an optional function pointer.
unsafe fn as_address<T>(function: &mut T) -> &mut usize {
    // SAFETY: the caller's promise.
    unsafe { &mut *std::ptr::from_mut(function).cast() }
}

/// # Safety
/// `node` must be null or valid.
unsafe fn host_function<'a>(node: *mut CUgraphNodeParams) -> Option<&'a mut CUhostFn> {
    // SAFETY: the caller's promise, and the type says which member is set.
    unsafe {
        let node = node.as_mut().filter(|node| node.type_ == CU_GRAPH_NODE_TYPE_HOST)?;
        Some(&mut node.__bindgen_anon_1.host.fn_)
    }
}

impl Marshaller {
    #[inline]
    pub fn new(symbol: &'static str) -> Self {
        Self { symbol, ..Self::default() }
    }

    /// # Safety
    /// `T` must be an optional function pointer.
    unsafe fn callback<T>(&mut self, function: &mut T, caller: Caller) {
        // SAFETY: the caller's promise.
        let function = unsafe { as_address(function) };
        match linux_calls::for_linux(*function, caller) {
            Some(thunk) => *function = thunk,
            None => {
                host::log::error(
                    "the program has more callback functions than the bridge has room for",
                );
                self.error = Some(CUDA_ERROR_OUT_OF_MEMORY);
            }
        }
    }

    fn keep(&mut self, import: Result<Option<Import>, CUresult>) -> Option<&Import> {
        self.error = import.as_ref().err().copied();
        self.import = import.ok().flatten().map(Box::new);
        self.import.as_deref()
    }

    /// # Safety
    /// `value` must be a valid argument, and `self` must not move until the call is made.
    #[inline]
    pub unsafe fn pass<T: 'static>(&mut self, name: &str, value: &mut T) {
        let value: &mut dyn Any = value;
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(function) = value.downcast_mut::<CUhostFn>() {
                self.callback(function, Caller::Library);
            } else if let Some(function) = value.downcast_mut::<CUstreamCallback>() {
                self.callback(function, Caller::Library);
            } else if let Some(function) = value.downcast_mut::<CUoccupancyB2DSize>() {
                self.callback(function, Caller::Program);
            } else if let Some(given) = value.downcast_mut::<*const CUDA_HOST_NODE_PARAMS>() {
                if let Some(&(mut host)) = given.as_ref() {
                    self.callback(&mut host.fn_, Caller::Library);
                    self.host = host;
                    *given = &self.host;
                }
            } else if let Some(&node) = value.downcast_ref::<*mut CUgraphNodeParams>() {
                if let Some(function) =
                    host_function(node).filter(|_| !self.symbol.contains("GetParams"))
                {
                    self.callback(function, Caller::Library);
                }
                self.node = Some(node);
            } else if let Some(&out) = value.downcast_ref::<*mut CUDA_HOST_NODE_PARAMS>() {
                self.host_out = Some(out);
            } else if let Some(path) = value.downcast_mut::<*const c_char>() {
                if matches!(name, "fname" | "fileName" | "path") && !path.is_null() {
                    let translated = linux_calls::linux_path(CStr::from_ptr(*path));
                    self.error = translated.is_none().then_some(CUDA_ERROR_FILE_NOT_FOUND);
                    self.path = translated.unwrap_or_default();
                    *path = self.path.as_ptr();
                } else if name == "symbol" && !path.is_null() {
                    let function = graphics_apis::direct3d::find(CStr::from_ptr(*path));
                    self.own_function = function.map(|it| it as usize);
                }
            } else if let Some(it) = value.downcast_mut::<*const CUDA_EXTERNAL_MEMORY_HANDLE_DESC>()
            {
                let import = it.as_ref().map_or(Ok(None), |&given| Import::memory(given));
                if let Some(Import::Memory(linux)) = self.keep(import) {
                    *it = linux;
                }
            } else if let Some(it) =
                value.downcast_mut::<*const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC>()
            {
                let import = it.as_ref().map_or(Ok(None), |&given| Import::semaphore(given));
                if let Some(Import::Semaphore(linux)) = self.keep(import) {
                    *it = linux;
                }
            } else if let Some(&out) = value.downcast_ref::<*mut *mut c_void>() {
                self.function_out = (name == "pfn").then_some(out.cast());
            } else if let Some(&out) = value.downcast_ref::<*mut *const c_void>() {
                self.table_out = (name == "ppExportTable").then_some(out.cast());
            } else if let Some(&id) = value.downcast_ref::<*const CUuuid>() {
                self.table_id = Some(id);
            } else if let Some(&out) = value.downcast_ref::<*mut c_char>() {
                self.luid_out = (name == "luid").then_some(out.cast());
            } else if let Some(&out) = value.downcast_ref::<*mut c_uint>() {
                self.node_mask_out = Some(out);
                self.status_out = (name == "symbolStatus").then_some(out);
            } else if let Some(&device) = value.downcast_ref::<CUdevice>() {
                self.device = device;
            }
        }
    }

    /// Makes the call, and translates its results.
    ///
    /// # Safety
    /// As for [`Self::pass`].
    #[inline]
    pub unsafe fn make(&mut self, call: impl FnOnce() -> CUresult) -> CUresult {
        if let Some((out, id)) = self.table_out.zip(self.table_id)
            // SAFETY: the caller's promise.
            && let (Some(out), Some(id)) = unsafe { (out.as_mut(), id.as_ref()) }
            && let Some(table) = crate::tables::only_on_windows(id)
        {
            *out = table;
            return CUDA_SUCCESS;
        }
        if let Some((function, out)) = self.own_function.zip(self.function_out)
            // SAFETY: the caller's promise.
            && let Some(out) = unsafe { out.as_mut() }
        {
            *out = function;
            // SAFETY: the caller's promise.
            if let Some(status) = self.status_out.and_then(|it| unsafe { it.as_mut() }) {
                *status = CU_GET_PROC_ADDRESS_SUCCESS;
            }
            return CUDA_SUCCESS;
        }
        let status = self.error.unwrap_or_else(call);
        if let Some(import) = self.import.as_ref().filter(|_| status != CUDA_SUCCESS) {
            import.close();
        }
        // SAFETY: the caller's promise, and a call that succeeds has filled its results.
        unsafe {
            let host_out = self.host_out.and_then(|out| Some(&mut out.as_mut()?.fn_));
            if let Some(function) = host_out.or_else(|| host_function(self.node?)) {
                let function = as_address(function);
                *function = linux_calls::original(*function);
            }
            // Linux has no LUIDs, and Windows's cudart does not start without an answer. Zero is that
            // of a GPU with no graphics adapter.
            if let (CUDA_ERROR_NOT_SUPPORTED, Some(luid), Some(mask)) =
                (status, self.luid_out, self.node_mask_out)
            {
                let (bytes, nodes) = graphics::luid(self.device).unwrap_or_default();
                (*luid, *mask) = (bytes.map(|byte| byte as c_char), nodes);
                return CUDA_SUCCESS;
            }
            match (status, self.function_out, self.table_out.zip(self.table_id)) {
                (CUDA_SUCCESS, Some(out), _) => *out = crate::own_function(*out),
                (CUDA_SUCCESS, _, Some((out, id))) => {
                    return crate::tables::substitute(&mut *out, &*id);
                }
                _ => {}
            }
        }
        status
    }
}
