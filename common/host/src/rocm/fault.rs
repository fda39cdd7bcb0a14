//! The virtual GPU's one addition to ROCr's interface: it can report a kernel's fault and go on.
//! Through ROCr's own calls, HIP 6 would end the process, and nobody would learn where the kernel was.

use std::marker::PhantomData;

/// The function that takes a [`Handler`].
pub const SET_HANDLER: &str = "zluda_vgpu_set_fault_handler";

#[repr(C)]
pub struct Handler {
    /// Once it returns, all kernels that the GPU is running or has queued are dropped.
    pub report: extern "C" fn(&Report),
    /// Asked now and then about a PCI bus and the name of a kernel that spins there. If it says so,
    /// they are dropped too.
    pub gives_up: extern "C" fn(u32, &Bytes) -> bool,
    /// Whether it is a fault for the kernel of this name to go far outside LDS. The hardware ignores
    /// such an access, and AMD's own kernels may rely on that.
    pub guards_lds: extern "C" fn(&Bytes) -> bool,
}

#[repr(C)]
pub struct Report<'a> {
    pub kind: Kind,
    pub pci_bus: u32,
    pub kernel: Bytes<'a>,
    /// A sentence for the user.
    pub description: Bytes<'a>,
    /// The code object's machine code, and the instruction's offset in it.
    pub code: Bytes<'a>,
    pub offset: u64,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub enum Kind {
    BadAddress,
    MisalignedAddress,
}

/// A slice with a layout that two libraries can agree on.
#[repr(C)]
pub struct Bytes<'a>(*const u8, usize, PhantomData<&'a [u8]>);

impl<'a> Bytes<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(bytes.as_ptr(), bytes.len(), PhantomData)
    }

    pub fn get(&self) -> &'a [u8] {
        // SAFETY: these are the parts of a slice that lives as long.
        unsafe { std::slice::from_raw_parts(self.0, self.1) }
    }
}
