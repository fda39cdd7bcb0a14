//! VOP1, VOP2, VOPC, VOP3, VOP3SD, VOP3P and VOPD.

use super::{Error, Reader};
use crate::{
    Compare, Dpp, Encoding, Instruction, Operand, Operation, Pattern, Place, Test, Trait, Type,
    Vector, VectorOp, sgpr,
};

/// The source code of the first vector register.
const VGPR: u32 = 256;
const LITERAL: u32 = 255;
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const DPP16: u32 = 250;

/// The register fields that every vector encoding has in some form.
struct Fields {
    result: u8,
    mask_result: u8,
    sources: [u32; 3],
}

impl Fields {
    /// The short encodings have VCC where the long ones name a mask.
    fn with_vcc(result: u8, first: u32, second: u32) -> Self {
        Self { result, mask_result: sgpr::VCC, sources: [first, VGPR + second, sgpr::VCC.into()] }
    }
}

impl Reader<'_> {
    pub(super) fn short_vector(&mut self) -> Result<Instruction, Error> {
        let op = operation(match self.field(30, 25) {
            0x3f if self.flag(16) => return Err(Error::Unknown),
            0x3f => 0x180 + self.field(15, 9),
            0x3e => self.field(24, 17),
            op => 0x100 + op,
        })?;
        let fields = Fields::with_vcc(self.byte(24, 17), self.field(8, 0), self.field(16, 9));
        let mut vector = self.vector(op, Encoding::Short, fields)?;
        // A 16-bit operand can name only the first 128 registers; the top bit selects the half.
        for operand in vector.sources.iter_mut().chain(&mut vector.result) {
            if let (Place::Vgpr(number @ 128..), true) = (operand.place, operand.ty.is_short()) {
                (operand.place, operand.high) = (Place::Vgpr(number - 128), true);
            }
        }
        if self.field(8, 0) == DPP16 {
            for (index, source) in vector.sources.iter_mut().take(2).enumerate() {
                (source.neg, source.abs) = (self.flag(52 + 2 * index), self.flag(53 + 2 * index));
            }
        }
        Ok(Instruction::Vector(vector))
    }

    fn long_fields(&self) -> Fields {
        let sources = [self.field(40, 32), self.field(49, 41), self.field(58, 50)];
        Fields { result: self.byte(7, 0), mask_result: self.byte(14, 8), sources }
    }

    pub(super) fn long_vector(&mut self) -> Result<Instruction, Error> {
        let op = operation(self.field(25, 16))?;
        let mut fields = self.long_fields();
        if let Operation::Compare(_) = op {
            fields.mask_result = fields.result;
        }
        let mut vector = self.vector(op, Encoding::Long, fields)?;
        if matches!(vector.special(), Some(Trait::LiteralFactor | Trait::LiteralAddend)) {
            return Err(Error::Unknown);
        }
        // VOP3SD keeps its mask register where the others keep `abs` and `op_sel`.
        let has_selects = vector.special() != Some(Trait::WritesMask);
        for (index, source) in vector.sources.iter_mut().enumerate() {
            source.neg = self.flag(61 + index);
            source.abs = has_selects && self.flag(8 + index);
            source.high = has_selects && self.flag(11 + index);
        }
        let high_result = has_selects && self.flag(14);
        if let Some(result) = &mut vector.result {
            result.high = high_result;
        }
        if vector.special() == Some(Trait::Accumulates) {
            vector.sources[2].high = high_result;
        }
        vector.clamp = self.flag(15);
        vector.output_modifier = self.byte(60, 59);
        Ok(Instruction::Vector(vector))
    }

    pub(super) fn packed_vector(&mut self) -> Result<Instruction, Error> {
        use VectorOp::{v_fma_mix_f32, v_fma_mixhi_f16, v_fma_mixlo_f16};
        let op = operation(0x400 + self.field(22, 16))?;
        let select_high = self.byte(60, 59) | self.byte(14, 14) << 2;
        let negate_high = self.byte(10, 8);
        let mut vector =
            self.vector(op, Encoding::Packed { select_high, negate_high }, self.long_fields())?;
        let mixed = matches!(op, Operation::Alu(v_fma_mix_f32 | v_fma_mixlo_f16 | v_fma_mixhi_f16));
        for (index, source) in vector.sources.iter_mut().enumerate() {
            source.neg = self.flag(61 + index);
            source.high = self.flag(11 + index);
            // Mixed precision has no high result, and reuses those bits.
            if mixed {
                source.abs = negate_high >> index & 1 != 0;
                source.ty = if select_high >> index & 1 != 0 { Type::F16 } else { Type::F32 };
            }
        }
        if let Some(result) = &mut vector.result {
            result.high = op == Operation::Alu(v_fma_mixhi_f16);
        }
        vector.clamp = self.flag(15);
        Ok(Instruction::Vector(vector))
    }

    pub(super) fn dual(&mut self) -> Result<Instruction, Error> {
        let x_result = self.byte(63, 56);
        // The two results are in registers of opposite parity.
        let y_result = self.byte(55, 49) << 1 | !x_result & 1;
        let x = Fields::with_vcc(x_result, self.field(8, 0), self.field(16, 9));
        let y = Fields::with_vcc(y_result, self.field(40, 32), self.field(48, 41));
        let x = self.vector(dual_operation(self.field(25, 22))?, Encoding::Dual, x)?;
        let y = self.vector(dual_operation(self.field(21, 17))?, Encoding::Dual, y)?;
        Ok(Instruction::Dual(x, y))
    }

    fn vector(
        &mut self,
        op: Operation,
        encoding: Encoding,
        mut fields: Fields,
    ) -> Result<Vector, Error> {
        let mut vector = Vector {
            op,
            encoding,
            result: None,
            mask_result: None,
            sources: Vec::new(),
            clamp: false,
            output_modifier: 0,
            dpp: None,
        };
        if encoding != Encoding::Dual
            && matches!(fields.sources[0], DPP8 | DPP8_FETCH_INACTIVE | DPP16)
        {
            let word = self.extend()?;
            vector.dpp = Some(dpp(fields.sources[0], word)?);
            fields.sources[0] = VGPR + (word & 0xff);
        }
        let types = match op {
            Operation::Compare(compare) => {
                vector.mask_result =
                    Some(if compare.writes_exec { sgpr::EXEC } else { fields.mask_result });
                let class_mask = if compare.ty.is_short() { Type::B16 } else { Type::B32 };
                &[compare.ty, if compare.test == Test::Class { class_mask } else { compare.ty }][..]
            }
            Operation::Alu(op) => {
                let signature = op.signature();
                let mut place = Place::Vgpr(fields.result);
                match signature.special {
                    Some(Trait::Accumulates) => fields.sources[2] = VGPR + u32::from(fields.result),
                    Some(Trait::LiteralFactor) => {
                        fields.sources = [fields.sources[0], LITERAL, fields.sources[1]]
                    }
                    Some(Trait::LiteralAddend) => fields.sources[2] = LITERAL,
                    Some(Trait::WritesMask) => vector.mask_result = Some(fields.mask_result),
                    Some(Trait::WritesScalar) => place = Place::Sgpr(fields.result),
                    Some(Trait::Transcendental | Trait::Matrix) | None => {}
                }
                vector.result = signature.result.map(|ty| Operand::new(place, ty));
                signature.sources
            }
        };
        for (&ty, code) in types.iter().zip(fields.sources) {
            vector.sources.push(self.source(code, ty)?);
        }
        if vector.dpp.is_some() && types.first().is_none_or(|ty| ty.registers() > 1) {
            return Err(Error::Operand);
        }
        Ok(vector)
    }
}

/// The operation with this VOP3 code.
fn operation(code: u32) -> Result<Operation, Error> {
    if code >= 0x100 {
        return VectorOp::from_code(code).map(Operation::Alu).ok_or(Error::Unknown);
    }
    let float = |ty| (Test::Relation(code as u8 & 15), ty, false);
    let integer = |ty| (Test::Relation(code as u8 & 7), ty, code & 8 == 0);
    let (test, ty, signed) = match code & 0x7f {
        0x00..=0x0f => float(Type::F16),
        0x10..=0x1f => float(Type::F32),
        0x20..=0x2f => float(Type::F64),
        0x31..=0x36 | 0x39..=0x3e => integer(Type::B16),
        0x40..=0x4f => integer(Type::B32),
        0x50..=0x57 => integer(Type::I64),
        0x58..=0x5f => integer(Type::B64),
        0x7d => (Test::Class, Type::F16, false),
        0x7e => (Test::Class, Type::F32, false),
        0x7f => (Test::Class, Type::F64, false),
        _ => return Err(Error::Unknown),
    };
    Ok(Operation::Compare(Compare { test, ty, signed, writes_exec: code & 0x80 != 0 }))
}

fn dual_operation(code: u32) -> Result<Operation, Error> {
    use VectorOp::*;
    Ok(Operation::Alu(match code {
        0 => v_fmac_f32,
        1 => v_fmaak_f32,
        2 => v_fmamk_f32,
        3 => v_mul_f32,
        4 => v_add_f32,
        5 => v_sub_f32,
        6 => v_subrev_f32,
        7 => v_mul_dx9_zero_f32,
        8 => v_mov_b32,
        9 => v_cndmask_b32,
        10 => v_max_f32,
        11 => v_min_f32,
        12 => v_dot2acc_f32_f16,
        13 => v_dot2acc_f32_bf16,
        16 => v_add_nc_u32,
        17 => v_lshlrev_b32,
        18 => v_and_b32,
        _ => return Err(Error::Unknown),
    }))
}

/// Decodes the extra word that the source code `kind` announces.
fn dpp(kind: u32, word: u32) -> Result<Dpp, Error> {
    if kind != DPP16 {
        let fetch_inactive = kind == DPP8_FETCH_INACTIVE;
        let pattern = Pattern::Eight(word >> 8);
        return Ok(Dpp {
            pattern,
            fetch_inactive,
            bound_control: true,
            row_mask: 0xf,
            bank_mask: 0xf,
        });
    }
    let control = word >> 8 & 0x1ff;
    let amount = control as u8 & 15;
    let pattern = match control {
        0x000..=0x0ff => Pattern::Quad(control as u8),
        0x101..=0x10f => Pattern::ShiftLeft(amount),
        0x111..=0x11f => Pattern::ShiftRight(amount),
        0x121..=0x12f => Pattern::RotateRight(amount),
        0x140 => Pattern::Mirror,
        0x141 => Pattern::HalfMirror,
        0x150..=0x15f => Pattern::Share(amount),
        0x160..=0x16f => Pattern::Xor(amount),
        _ => return Err(Error::Operand),
    };
    Ok(Dpp {
        pattern,
        fetch_inactive: word >> 18 & 1 != 0,
        bound_control: word >> 19 & 1 != 0,
        row_mask: (word >> 28) as u8,
        bank_mask: (word >> 24 & 15) as u8,
    })
}
