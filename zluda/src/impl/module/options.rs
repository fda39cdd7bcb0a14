//! JIT options. Most tune NVIDIA's compiler and change no result; those are checked and no more.

use std::time::Instant;

use crate::prelude::*;

/// Where the program wants to hear about a compile. Its arrays outlive the call, or the linker.
#[derive(Default)]
pub struct Options {
    info: Log,
    errors: Log,
    wall_time: Option<(Slot, Instant)>,
}

/// An element of the program's array of option values, which doubles as a result.
type Slot = Plain<*mut *mut c_void>;

#[derive(Default)]
struct Log {
    buffer: Plain<*mut c_char>,
    capacity: Option<(Slot, usize)>,
}

impl Log {
    fn write(&self, text: &str) -> Result {
        let Some((slot, capacity)) = self.capacity.filter(|_| !self.buffer.is_null()) else {
            return Ok(());
        };
        let length = self.buffer.0.field::<OutList<_>>()?.fill_text(capacity, text)?;
        slot.0.cast::<usize>().field::<Out<_>>()?.set(length)
    }
}

impl Options {
    pub fn new(count: c_uint, names: List<CUjit_option>, values: *mut *mut c_void) -> Result<Self> {
        let mut options = Self::default();
        let given: List<_> = values.field()?;
        let pairs = names.get(count as usize)?.iter().zip(given.get(count as usize)?);
        for (index, (&name, &value)) in pairs.enumerate() {
            let (slot, number) = (Plain(values.wrapping_add(index)), value.addr() as c_uint);
            match name {
                CU_JIT_INFO_LOG_BUFFER => options.info.buffer = Plain(value.cast()),
                CU_JIT_ERROR_LOG_BUFFER => options.errors.buffer = Plain(value.cast()),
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
            slot.0.cast::<f32>().field::<Out<_>>()?.set(start.elapsed().as_secs_f32() * 1000.0)?;
        }
        Ok(outcome?)
    }
}
