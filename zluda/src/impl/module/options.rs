//! JIT options. Most tune NVIDIA's compiler and change no result; those are checked and no more.

use std::time::Instant;

use crate::abi::array_field;
use crate::prelude::*;

/// Where the program wants to hear about a compile. Its arrays outlive the call, or the linker.
#[derive(Default)]
pub struct Options {
    info: Log,
    errors: Log,
    wall_time: Option<(Slot, Instant)>,
}

/// An element of the program's array of option values, which doubles as a result.
type Slot = AssertSend<*mut *mut c_void>;

#[derive(Default)]
struct Log {
    buffer: Option<AssertSend<*mut c_char>>,
    capacity: Option<(Slot, usize)>,
}

impl Log {
    fn write(&self, text: &str) -> Result {
        let buffer = self.buffer.filter(|buffer| !buffer.is_null());
        let Some((buffer, (slot, capacity))) = buffer.zip(self.capacity) else { return Ok(()) };
        // SAFETY: the promise of `Options::new`. The slot gets the length in the capacity's place.
        unsafe {
            let length = argument::<OutList<_>, _>(&*buffer)?.fill_text(capacity, text)?;
            slot.cast::<usize>().write_unaligned(length);
        }
        Ok(())
    }
}

impl Options {
    /// # Safety
    /// Both arrays must have `count` elements. `values`, and the logs that it points to, must be
    /// writable for as long as the result lives.
    pub unsafe fn new(
        count: c_uint,
        names: List<CUjit_option>,
        values: *mut *mut c_void,
    ) -> Result<Self> {
        let mut options = Self::default();
        // SAFETY: the caller's promise.
        let (names, given) =
            unsafe { (names.slice(count as usize)?, array_field(&values, count as usize)?) };
        let pairs = names.iter().zip(given);
        for (index, (&name, &value)) in pairs.enumerate() {
            let (slot, number) =
                (Slot::pointer(values.wrapping_add(index)), value.addr() as c_uint);
            match name {
                CU_JIT_INFO_LOG_BUFFER => {
                    options.info.buffer = Some(AssertSend::pointer(value.cast()))
                }
                CU_JIT_ERROR_LOG_BUFFER => {
                    options.errors.buffer = Some(AssertSend::pointer(value.cast()))
                }
                CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES => {
                    options.info.capacity = Some((slot, number as usize))
                }
                CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES => {
                    options.errors.capacity = Some((slot, number as usize))
                }
                CU_JIT_WALL_TIME => options.wall_time = Some((slot, Instant::now())),
                CU_JIT_OPTIMIZATION_LEVEL => ensure(number <= 4)?,
                CU_JIT_LTO if number != 0 => return unsupported("link-time optimisation"),
                CU_JIT_GLOBAL_SYMBOL_COUNT if number != 0 => {
                    return unsupported("binding device symbols to host addresses");
                }
                _ => ensure(name < CU_JIT_NUM_OPTIONS)?,
            }
        }
        Ok(options)
    }

    /// Fills in the logs and the time.
    pub fn conclude<T>(&self, outcome: std::result::Result<T, jit::Error>) -> Result<T> {
        self.info.write("")?;
        self.errors.write(&outcome.as_ref().err().map(ToString::to_string).unwrap_or_default())?;
        if let Some((slot, start)) = self.wall_time {
            // SAFETY: the promise of `new`.
            unsafe { slot.cast::<f32>().write_unaligned(start.elapsed().as_secs_f32() * 1000.0) };
        }
        Ok(outcome?)
    }
}
