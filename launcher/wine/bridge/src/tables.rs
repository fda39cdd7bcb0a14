//! The private tables of `cuGetExportTable`. The program gets a copy whose functions are ours.

use std::sync::OnceLock;

use cuda_base::private::{Challenge, HANDSHAKE, HYBRID, RUNTIME, STORAGE, TABLES};
use cuda_types::*;
use linux_calls::Caller;
use windows_sys::Win32::System::Threading::GetCurrentThreadId;

const SLOTS: usize = 16;

/// No known function takes more arguments.
type Thunk = unsafe extern "C" fn(usize, usize, usize, usize, usize) -> usize;

struct Table {
    linux: &'static [usize],
    ours: Vec<usize>,
}

/// In the order of [`TABLES`].
static COPIES: [OnceLock<Table>; TABLES.len()] = [const { OnceLock::new() }; _];

macro_rules! thunks {
    ($($digit:literal)*) => { thunks!(@rows [$($digit)*] $($digit)*) };
    (@rows $slots:tt $($table:literal)*) => { [$(thunks!(@row $table $slots)),*] };
    (@row $table:literal [$($slot:literal)*]) => { [$(thunk::<$table, $slot> as Thunk),*] };
}

static THUNKS: [[Thunk; SLOTS]; 16] = thunks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);
const _: () = assert!(TABLES.len() <= 16);

unsafe extern "C" fn thunk<const TABLE: usize, const SLOT: usize>(
    a: usize,
    b: usize,
    c: usize,
    d: usize,
    e: usize,
) -> usize {
    // SAFETY: cudart answers for the arguments.
    unsafe { forward(TABLE, SLOT, [a, b, c, d, e]) }.unwrap_or(CUDA_ERROR_UNKNOWN as usize)
}

#[inline(never)]
unsafe fn forward(table: usize, slot: usize, [a, b, c, mut d, e]: [usize; 5]) -> Option<usize> {
    let function = COPIES[table].get()?.linux[slot];
    // SAFETY: the caller's promise. A function ignores the arguments that it does not take.
    unsafe {
        match (TABLES[table].0, slot) {
            (STORAGE, 0) => d = linux_calls::for_linux(d, Caller::Program)?,
            (HANDSHAKE, 1) => {
                (c as *mut [u8; 16]).write(challenge(a as u32, b as u64)?.answer());
                return Some(CUDA_SUCCESS as usize);
            }
            _ => {}
        }
        Some(
            linux_calls::call!(function, (a => usize, b => usize, c => usize, d => usize, e => usize) -> usize),
        )
    }
}

/// The handshake covers the addresses, the process and the thread that the program sees.
fn challenge(selector: u32, time: u64) -> Option<Challenge> {
    fn get<T: Default>(call: impl FnOnce(&mut T) -> CUresult) -> Option<T> {
        let mut value = T::default();
        (call(&mut value) == CUDA_SUCCESS).then_some(value)
    }
    let copy = |id| Some(&COPIES[TABLES.iter().position(|row| row.0 == id)?].get()?.ours);
    let (runtime, handshake) = (copy(RUNTIME)?, copy(HANDSHAKE)?);
    // SAFETY: the results have room.
    unsafe {
        let describe = |device| {
            let uuid = get(|out| crate::cuDeviceGetUuid(out, device))?.bytes.map(|byte| byte as u8);
            let pci = |which| get(|out| crate::cuDeviceGetAttribute(out, which, device));
            Some((
                uuid,
                [
                    pci(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
                    pci(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
                    pci(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
                ],
            ))
        };
        let version = get(|out| crate::cuDriverGetVersion(out))? as u32;
        Some(Challenge {
            numbers: [version, selector, std::process::id(), GetCurrentThreadId()],
            addresses: [
                runtime.as_ptr() as u64,
                handshake.as_ptr() as u64,
                handshake[1] as u64,
                time,
            ],
            devices: (0..get(|out| crate::cuDeviceGetCount(out))?)
                .map(describe)
                .collect::<Option<_>>()?,
        })
    }
}

fn number(id: &CUuuid) -> u128 {
    u128::from_be_bytes(id.bytes.map(|byte| byte as u8))
}

/// The address of a table that the Linux driver does not have.
pub fn only_on_windows(id: &CUuuid) -> Option<usize> {
    (number(id) == HYBRID).then_some((&raw const cudart13::TABLE).addr())
}

/// Replaces the address of one of the driver's tables with that of our copy.
///
/// # Safety
/// The driver must have just returned it for this ID.
pub unsafe fn substitute(address: &mut usize, id: &CUuuid) -> CUresult {
    let id = number(id);
    let Some(table) = TABLES.iter().position(|row| row.0 == id) else {
        *address = 0;
        return CUDA_ERROR_INVALID_VALUE;
    };
    let copy = COPIES[table].get_or_init(|| {
        let start = *address as *const usize;
        // SAFETY: the first slot is the table's size, except in this one table.
        let linux = unsafe {
            std::slice::from_raw_parts(start, if id == STORAGE { 4 } else { *start / 8 })
        };
        let mut ours: Vec<_> =
            linux.iter().zip(THUNKS[table]).map(|(_, thunk)| thunk as usize).collect();
        if id != STORAGE {
            ours[0] = size_of_val(&ours[..]);
        }
        Table { linux, ours }
    });
    *address = copy.ours.as_ptr() as usize;
    CUDA_SUCCESS
}
