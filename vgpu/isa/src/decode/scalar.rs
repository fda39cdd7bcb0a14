//! SOP1, SOP2, SOPC, SOPK and SOPP, which every generation lays out alike.

use super::{Decoded, LITERAL, Reader};
use crate::{Instruction, Operand, Place, Scalar, ScalarOp};

impl Reader<'_> {
    /// The instruction's number in the scalar table.
    pub(super) fn scalar_code(&self) -> u32 {
        match self.field(29, 23) {
            0x7d => 0x100 + self.field(15, 8),
            0x7e => 0x200 + self.field(22, 16),
            0x7f => 0x400 + self.field(22, 16),
            0x60.. => 0x300 + self.field(27, 23),
            op => op,
        }
    }

    pub(super) fn scalar(&mut self) -> Decoded {
        let (code, register) = (self.scalar_code(), self.byte(22, 16));
        let (name, op) = self.opcode(|opcodes| opcodes.scalar, code)?;
        let (low, high, simm16) = (self.field(7, 0), self.field(15, 8), self.field(15, 0) as u16);
        let (fields, immediate) = match op {
            ScalarOp::s_setreg_imm32_b32 => ([LITERAL, 0], Some(simm16)),
            ScalarOp::s_sendmsg_rtn_b32 | ScalarOp::s_sendmsg_rtn_b64 => ([0, 0], Some(low as u16)),
            ScalarOp::s_set_gpr_idx_on => ([low, 0], Some(high as u16)),
            _ if code >= 0x300 => ([register.into(), 0], Some(simm16)),
            _ => ([low, high], None),
        };
        let signature = op.signature();
        let result = signature.result.map(|ty| Operand::new(Place::Sgpr(self.sgpr(register)), ty));
        let sources = signature.sources.iter().zip(fields).map(|(&ty, code)| self.source(code, ty));
        let sources = sources.collect::<Result<_, _>>()?;
        Ok(Instruction::Scalar(Scalar { name, op, result, sources, immediate }))
    }
}
