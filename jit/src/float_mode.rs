//! Programs flush denormals, change the rounding and trap on overflow. None of that may reach the
//! constants that we parse and fold, least of all through the cache.

/// Runs `work` in the floating-point mode that a process starts with.
#[cfg(target_arch = "x86_64")]
pub fn standard<T>(work: impl FnOnce() -> T) -> T {
    use std::arch::asm;

    const STANDARD: u32 = 0x1f80;

    struct Restore(u32);

    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the register has held this value.
            unsafe { asm!("ldmxcsr [{}]", in(reg) &self.0, options(nostack)) };
        }
    }

    /// Arithmetic cannot be moved out of a call.
    #[inline(never)]
    fn call<T>(work: impl FnOnce() -> T) -> T {
        work()
    }

    let mut theirs = Restore(0);
    // SAFETY: both addresses are of live words, and the new mode is the one that Rust assumes.
    unsafe {
        asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut theirs.0, in(reg) &STANDARD, options(nostack))
    };
    call(work)
}

#[cfg(not(target_arch = "x86_64"))]
pub fn standard<T>(work: impl FnOnce() -> T) -> T {
    work()
}
