//! A kernel's parameters, in the forms that programs pass them.

use crate::abi::array_field;
use crate::r#impl::module::function::Function;
use crate::prelude::*;

pub struct Parameters<'call>(Form<'call>);

enum Form<'call> {
    /// A pointer to each. Only the kernel says how many there are, and how large.
    Pointers(List<'call, *mut c_void>),
    Block(&'call [u8]),
}

impl<'call> Parameters<'call> {
    pub fn block(bytes: &'call [u8]) -> Self {
        Self(Form::Block(bytes))
    }

    /// # Safety
    /// The result may be used only with a kernel whose parameters these are.
    pub unsafe fn pointers(pointers: List<'call, *mut c_void>) -> Self {
        Self(Form::Pointers(pointers))
    }

    /// Reads the pair of arguments that a launch has: a pointer to each parameter, or else `extra`,
    /// a list of keys and values that describes a block of them.
    ///
    /// # Safety
    /// As for [`Self::pointers`]. `extra` must be null, or such a list with its end mark.
    #[inline(always)]
    pub unsafe fn new(
        pointers: &'call *mut *mut c_void,
        extra: &'call *mut *mut c_void,
    ) -> Result<Self> {
        if extra.is_null() {
            // SAFETY: the caller's promise.
            return Ok(unsafe { Self::pointers(argument(pointers)?) });
        }
        ensure(pointers.is_null())?;
        let element = |index| -> &'call *mut c_void {
            // SAFETY: the caller's promise. Nothing after the end mark is read.
            unsafe { &*extra.add(index) }
        };
        let (mut start, mut size) = (ffi::Untyped::NONE, 0);
        for index in (0..).step_by(2) {
            match element(index).addr() as c_uint {
                CU_LAUNCH_PARAM_END_AS_INT => break,
                CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT => {
                    // SAFETY: the value of this key points to the block.
                    start = unsafe { argument(element(index + 1)) }?;
                }
                CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT => {
                    // SAFETY: the value of this key points to a `size_t`.
                    size = unsafe { argument::<Untyped, _>(element(index + 1))?.get() }?;
                }
                _ => return Err(Error::InvalidValue),
            }
        }
        // SAFETY: the list gave this size for the block.
        unsafe { start.list().slice(size) }.map(Self::block)
    }

    /// Lays the parameters out in `block`, which has room for them.
    #[inline(always)]
    pub fn gather(&self, function: &Function, block: &mut [u8]) -> Result {
        let (kernel, size) = (function.interface(), function.parameter_bytes);
        match &self.0 {
            Form::Block(given) => {
                require(given.len() <= size, Error::LaunchOutOfResources)?;
                ensure(size == 0 || !given.is_empty())?;
                block[..given.len()].copy_from_slice(given);
            }
            Form::Pointers(pointers) => {
                // SAFETY: these are the kernel's parameters, so there is a pointer for each.
                let pointers = unsafe { pointers.slice(kernel.parameters.len()) }?;
                for (parameter, pointer) in kernel.parameters.iter().zip(pointers) {
                    let place = &mut block[parameter.offset as usize..][..parameter.size as usize];
                    let pointer = pointer.cast::<u8>();
                    // SAFETY: each pointer leads to a value of its parameter's size.
                    let value = |size| unsafe { array_field(&pointer, size) };
                    // Copies of a known size need no call.
                    match place.len() {
                        4 => place.copy_from_slice(value(4)?),
                        8 => place.copy_from_slice(value(8)?),
                        size => place.copy_from_slice(value(size)?),
                    }
                }
            }
        }
        Ok(())
    }
}
