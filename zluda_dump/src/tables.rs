//! The private tables of `cuGetExportTable`. The program gets a copy whose functions are ours.
//!
//! Their signatures are not published, so a thunk passes on as many integer arguments as any is
//! known to take, and logs the first few as numbers.

use std::sync::OnceLock;

use cuda_base::loader::get;
use cuda_base::private::{Challenge, HANDSHAKE, RUNTIME, STORAGE, TABLES};
use cuda_types::*;
use parking_lot::Mutex;

use crate::call::Call;
use crate::exports::isolate;
use crate::show::{peek, unsigned};
use crate::system::{code_ranges, handshake_thread};
use crate::{Tracer, modules, tracer};

const LOGGED_ARGUMENTS: usize = 4;
const MOST_SLOTS: usize = 512;

#[derive(Clone, Copy)]
struct Slot {
    table: u128,
    index: usize,
    function: usize,
}

/// Defines `Thunk`, `thunk` and `call` for these arguments.
macro_rules! signature {
    ($($name:ident)*) => {
        type Thunk = unsafe extern "C" fn($($name: usize),*) -> usize;

        unsafe extern "C" fn thunk<const NUMBER: usize>($($name: usize),*) -> usize {
            // SAFETY: the program answers for the arguments.
            unsafe { forward(NUMBER, &[$($name),*]) }
        }

        unsafe fn call(function: Thunk, &[$($name),*]: &[usize; 16]) -> usize {
            // SAFETY: the caller's promise.
            unsafe { function($($name),*) }
        }
    };
}
signature!(a b c d e f g h i j k l m n o p);

macro_rules! thunks {
    ($($digit:literal)*) => { thunks!(@rows [$($digit)*] $($digit)*) };
    (@rows $columns:tt $($row:literal)*) => { [$(thunks!(@row $row $columns)),*] };
    (@row $row:literal [$($column:literal)*]) => { [$(thunk::<{ $row * 32 + $column }> as Thunk),*] };
}

static THUNKS: [[Thunk; 32]; 32] =
    thunks!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);

/// What each thunk stands for.
static SLOTS: [OnceLock<Slot>; 32 * 32] = [const { OnceLock::new() }; _];

/// Our copy of each table asked for so far.
static COPIES: Mutex<Vec<(u128, &[usize])>> = Mutex::new(Vec::new());

/// # Safety
/// The arguments must suit the function that this thunk stands for.
#[inline(never)]
unsafe fn forward(number: usize, arguments: &[usize; 16]) -> usize {
    let (Some(tracer), Some(slot)) = (tracer(), SLOTS[number].get()) else {
        return CUDA_ERROR_UNKNOWN as usize;
    };
    let table = TABLES
        .iter()
        .find(|(id, _)| *id == slot.table)
        .map_or_else(|| format!("{:032x}", slot.table), |row| row.1.to_owned());
    let shown: Vec<_> =
        arguments[..LOGGED_ARGUMENTS].iter().map(|argument| format!("{argument:#x}")).collect();
    let line = tracer.log.begin(&format!("{table}[{}]", slot.index), &shown.join(", "));
    let &[a, b, c, ..] = arguments;
    // SAFETY: the driver put this function in the slot, and ignores arguments that it does not take.
    let result = unsafe { call(std::mem::transmute::<usize, Thunk>(slot.function), arguments) };
    tracer.log.end(&line, &(result as u32).to_string());
    // SAFETY: each arm is for a function of known signature that has just succeeded.
    isolate(tracer, || unsafe {
        match (result as CUresult, slot.table, slot.index) {
            (CUDA_SUCCESS, HANDSHAKE, 1) => sign(tracer, a as u32, b as u64, c as *mut _),
            (CUDA_SUCCESS, RUNTIME, 1 | 6) => modules::loaded_at(tracer, a, b),
            (CUDA_SUCCESS, RUNTIME, 8) => modules::loaded_at(tracer, b, a),
            _ => Ok(()),
        }
    });
    result
}

/// The handshake's answer covers the tables' addresses, and the program has seen ours.
///
/// # Safety
/// `answer` must be writable.
unsafe fn sign(
    tracer: &Tracer,
    selector: u32,
    time: u64,
    answer: *mut [u8; 16],
) -> anyhow::Result<()> {
    let copy =
        |id| COPIES.lock().iter().find(|copy| copy.0 == id).map_or(&[0; 2][..], |copy| copy.1);
    let (cuda, runtime, handshake) = (&tracer.cuda, copy(RUNTIME), copy(HANDSHAKE));
    // SAFETY: the caller's promise, and the results have room.
    unsafe {
        let device = |device| -> cuda_base::loader::Result<_> {
            let uuid = get(|out| cuda.cuDeviceGetUuid(out, device))?.bytes.map(|byte| byte as u8);
            let pci = |attribute| cuda.attribute(device, attribute);
            Ok((
                uuid,
                [
                    pci(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID)?,
                    pci(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID)?,
                    pci(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID)?,
                ],
            ))
        };
        let version = get(|out| cuda.cuDriverGetVersion(out))? as u32;
        let challenge = Challenge {
            numbers: [version, selector, std::process::id(), handshake_thread()],
            addresses: [
                runtime.as_ptr() as u64,
                handshake.as_ptr() as u64,
                handshake[1] as u64,
                time,
            ],
            devices: (0..get(|out| cuda.cuDeviceGetCount(out))?)
                .map(device)
                .collect::<Result<_, _>>()?,
        };
        answer.write(challenge.answer());
    }
    Ok(())
}

/// # Safety
/// `call` must be a call of `cuGetExportTable` that has just succeeded.
pub unsafe fn substitute(tracer: &Tracer, call: &Call) {
    let Some(id) =
        peek(call.word(1), 16).and_then(|bytes| bytes.try_into().ok()).map(u128::from_be_bytes)
    else {
        return;
    };
    let mut copies = COPIES.lock();
    if !copies.iter().any(|copy| copy.0 == id) {
        match copy_of(id, call.result(0)) {
            Some(copy) => copies.push((id, copy.leak())),
            None => {
                tracer.log.note("calls through this table are not traced: its size is not known")
            }
        }
    }
    if let Some((_, copy)) = copies.iter().find(|copy| copy.0 == id) {
        // SAFETY: the driver has just written there.
        unsafe { call.pointer::<*const usize>(0).write(copy.as_ptr()) };
    }
}

fn copy_of(table: u128, address: usize) -> Option<Vec<usize>> {
    let word = |index: usize| peek(address + 8 * index, 8).map(|bytes| unsigned(&bytes) as usize);
    let code = code_ranges();
    let is_code = |word: &usize| code.iter().any(|range| range.contains(word));
    // The first slot is the size in bytes, or already a function.
    let length = match word(0)? {
        size if (8..=8 * MOST_SLOTS).contains(&size) => size / 8,
        first if table == STORAGE && is_code(&first) => 4,
        _ => return None,
    };
    let wrap = |index| {
        let function = word(index)?;
        let claim =
            || SLOTS.iter().position(|slot| slot.set(Slot { table, index, function }).is_ok());
        let number = is_code(&function).then(claim).flatten();
        Some(number.map_or(function, |number| THUNKS.as_flattened()[number] as usize))
    };
    (0..length).map(wrap).collect()
}
