//! VOP1, VOP2, VOPC, VOP3, VOP3SD, VOP3P and VOPD, with DPP and SDWA.

use super::{Decoded, Error, LITERAL, Reader};
use crate::{
    Dpp, Encoding, Generation, Instruction, Operand, Operation, Part, Pattern, Place, Registers,
    Sdwa, Test, Trait, Type, Unused, Vector, VectorOp, sgpr,
};

/// The source code of the first vector register.
const VGPR: u32 = 256;
const DPP8: u32 = 233;
const DPP8_FETCH_INACTIVE: u32 = 234;
const SDWA: u32 = 249;
const DPP16: u32 = 250;
/// Where VOP2 starts among the opcodes of VOP3.
const VOP2: u32 = 0x100;

/// The register fields that every vector encoding has in some form.
pub(super) struct Fields {
    /// As a source code.
    pub result: u32,
    pub mask_result: u8,
    pub sources: [u32; 3],
}

impl Fields {
    /// The short encodings have VCC where the long ones name a mask.
    fn with_vcc(result: u32, first: u32, second: u32) -> Self {
        let sources = [first, VGPR + second, sgpr::VCC.into()];
        Self { result: VGPR + result, mask_result: sgpr::VCC, sources }
    }
}

impl Reader<'_> {
    /// Where VOP1 starts among the opcodes of VOP3.
    fn vop1(&self) -> u32 {
        if self.generation.is_gfx9() { 0x140 } else { 0x180 }
    }

    /// The mnemonic and the operation with this VOP3 code.
    fn operation(&self, code: u32) -> Result<(&'static str, Operation), Error> {
        if code < VOP2 {
            let compare = self.opcodes.find_compare(code).ok_or(Error::Unknown)?;
            return Ok(("v_cmp", Operation::Compare(compare)));
        }
        let (name, op) = self.opcode(|opcodes| opcodes.vector, code)?;
        Ok((name, Operation::Alu(op)))
    }

    pub(super) fn short_vector(&mut self) -> Decoded {
        let op = self.operation(match self.field(30, 25) {
            0x3f if self.flag(16) => return Err(Error::Unknown),
            0x3f => self.vop1() + self.field(15, 9),
            0x3e => self.field(24, 17),
            op => VOP2 + op,
        })?;
        let fields = Fields::with_vcc(self.field(24, 17), self.field(8, 0), self.field(16, 9));
        if self.generation < Generation::Gfx11 && self.field(8, 0) == SDWA {
            return self.words(2)?.sdwa(op, fields);
        }
        let mut vector = self.vector(op, Encoding::Short, fields)?;
        if self.generation >= Generation::Gfx11 {
            // A 16-bit operand can name only the first 128 registers; the top bit selects the half.
            for operand in vector.sources.iter_mut().chain(&mut vector.result) {
                if let (Place::Vgpr(number @ 128..), true) = (operand.place, operand.ty.is_short())
                {
                    (operand.place, operand.high) = (Place::Vgpr(number - 128), true);
                }
            }
        }
        if self.field(8, 0) == DPP16 {
            for (index, source) in vector.sources.iter_mut().take(2).enumerate() {
                (source.neg, source.abs) = (self.flag(52 + 2 * index), self.flag(53 + 2 * index));
            }
        }
        Ok(Instruction::Vector(vector))
    }

    fn sdwa(&mut self, op: (&'static str, Operation), mut fields: Fields) -> Decoded {
        let part =
            |low| Part::ALL.get(self.field(low + 2, low) as usize).copied().ok_or(Error::Operand);
        let mut sdwa = Sdwa {
            sources: [part(48)?, part(56)?],
            sign_extend: [self.flag(51), self.flag(59)],
            result: Part::Dword,
            unused: Unused::Pad,
        };
        let is_compare = matches!(op.1, Operation::Compare(_));
        if !is_compare {
            let unused = [Unused::Pad, Unused::SignExtend, Unused::Preserve];
            sdwa.unused = *unused.get(self.field(44, 43) as usize).ok_or(Error::Operand)?;
            sdwa.result = part(40)?;
        } else if self.flag(47) {
            fields.mask_result = self.byte(46, 40);
        }
        let file = |is_scalar| if self.flag(is_scalar) { 0 } else { VGPR };
        fields.sources[0] = file(55) + self.field(39, 32);
        fields.sources[1] = file(63) + self.field(16, 9);
        let mut vector = self.vector(op, Encoding::Sdwa(sdwa), fields)?;
        let operands = || vector.sources.iter().chain(&vector.result);
        let is_wide = operands().any(|it| it.ty.registers() > 1 && !it.ty.is_mask());
        if self.has_literal || is_wide || vector.sources.is_empty() {
            return Err(Error::Operand);
        }
        for (index, source) in vector.sources.iter_mut().take(2).enumerate() {
            (source.neg, source.abs) = (self.flag(52 + 8 * index), self.flag(53 + 8 * index));
        }
        if !is_compare {
            (vector.clamp, vector.output_modifier) = (self.flag(45), self.byte(47, 46));
        }
        Ok(Instruction::Vector(vector))
    }

    pub(super) fn long_fields(&self) -> Fields {
        let sources = [self.field(40, 32), self.field(49, 41), self.field(58, 50)];
        Fields { result: VGPR + self.field(7, 0), mask_result: self.byte(14, 8), sources }
    }

    pub(super) fn long_vector(&mut self, mut fields: Fields) -> Decoded {
        let code = self.field(25, 16);
        let op = self.operation(code)?;
        if let Operation::Compare(_) = op.1 {
            fields.mask_result = self.byte(7, 0);
        }
        let has_short_form = code < 0x140 || (self.vop1()..self.vop1() + 0x80).contains(&code);
        let mut vector = self.vector(op, Encoding::Long { has_short_form }, fields)?;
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

    pub(super) fn packed_vector(&mut self) -> Decoded {
        use VectorOp::{v_fma_mix_f32, v_fma_mixhi_f16, v_fma_mixlo_f16};
        let op = self.operation(0x400 + self.field(22, 16))?;
        let select_high = self.byte(60, 59) | self.byte(14, 14) << 2;
        let negate_high = self.byte(10, 8);
        let mut vector =
            self.vector(op, Encoding::Packed { select_high, negate_high }, self.long_fields())?;
        let mixed =
            matches!(vector.op, Operation::Alu(v_fma_mix_f32 | v_fma_mixlo_f16 | v_fma_mixhi_f16));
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
            result.high = vector.op == Operation::Alu(v_fma_mixhi_f16);
        }
        vector.clamp = self.flag(15);
        Ok(Instruction::Vector(vector))
    }

    pub(super) fn dual(&mut self) -> Decoded {
        let x_result = self.field(63, 56);
        // The two results are in registers of opposite parity.
        let y_result = self.field(55, 49) << 1 | !x_result & 1;
        let x = Fields::with_vcc(x_result, self.field(8, 0), self.field(16, 9));
        let y = Fields::with_vcc(y_result, self.field(40, 32), self.field(48, 41));
        let mut half = |high, low, fields| {
            let (name, op) = self.opcode(|opcodes| opcodes.dual, self.field(high, low))?;
            self.vector((name, Operation::Alu(op)), Encoding::Dual, fields)
        };
        Ok(Instruction::Dual(half(25, 22, x)?, half(21, 17, y)?))
    }

    pub(super) fn vector(
        &mut self,
        (name, op): (&'static str, Operation),
        encoding: Encoding,
        mut fields: Fields,
    ) -> Result<Vector, Error> {
        let mut vector = Vector {
            name,
            op,
            encoding,
            result: None,
            mask_result: None,
            sources: Vec::new(),
            clears_high: false,
            clamp: false,
            output_modifier: 0,
            dpp: None,
        };
        let takes_dpp = match encoding {
            Encoding::Short => true,
            Encoding::Long { .. } | Encoding::Packed { .. } => self.generation >= Generation::Gfx11,
            Encoding::Dual | Encoding::Sdwa(_) | Encoding::Scalar | Encoding::Matrix { .. } => {
                false
            }
        };
        if takes_dpp && matches!(fields.sources[0], DPP8 | DPP8_FETCH_INACTIVE | DPP16) {
            let word = self.extend()?;
            vector.dpp = Some(dpp(fields.sources[0], word, self.generation)?);
            fields.sources[0] = VGPR + (word & 0xff);
        }
        let mask = |code| Some(Registers::scalar(self.sgpr(code), self.mask_type().registers()));
        let types = match op {
            Operation::Compare(compare) => {
                // On gfx9, `v_cmpx` writes a mask as well as EXEC.
                let only_exec = compare.writes_exec && !self.generation.is_gfx9();
                vector.mask_result = mask(if only_exec { sgpr::EXEC } else { fields.mask_result });
                let class_mask = if compare.ty.is_short() { Type::B16 } else { Type::B32 };
                &[compare.ty, if compare.test == Test::Class { class_mask } else { compare.ty }][..]
            }
            Operation::Mfma(mfma) => {
                let [factor, sum] = mfma.types();
                vector.result = Some(Operand::new(Place::Vgpr(fields.result as u8), sum));
                &[factor, factor, sum][..]
            }
            Operation::Alu(op) => {
                let signature = op.signature();
                match signature.special {
                    Some(Trait::Accumulates) => fields.sources[2] = fields.result,
                    Some(Trait::LiteralFactor) => {
                        fields.sources = [fields.sources[0], LITERAL, fields.sources[1]]
                    }
                    Some(Trait::LiteralAddend) => fields.sources[2] = LITERAL,
                    Some(Trait::WritesMask) => vector.mask_result = mask(fields.mask_result),
                    Some(Trait::WritesScalar) => fields.result -= VGPR,
                    Some(Trait::Transcendental | Trait::Matrix) | None => {}
                }
                let place = match fields.result {
                    VGPR.. => Place::Vgpr(fields.result as u8),
                    _ => Place::Sgpr(self.sgpr(fields.result as u8)),
                };
                vector.result = signature.result.map(|ty| Operand::new(place, ty));
                signature.sources
            }
        };
        for (&ty, code) in types.iter().zip(fields.sources) {
            vector.sources.push(self.source(code, ty)?);
        }
        let most = |dpp: Dpp| if matches!(dpp.pattern, Pattern::RowBroadcast(_)) { 2 } else { 1 };
        if vector.dpp.is_some_and(|dpp| types.first().is_none_or(|ty| ty.registers() > most(dpp))) {
            return Err(Error::Operand);
        }
        Ok(vector)
    }
}

/// Decodes the extra word that the source code `kind` announces.
fn dpp(kind: u32, word: u32, generation: Generation) -> Result<Dpp, Error> {
    let is_gfx9 = generation.is_gfx9();
    if kind != DPP16 && is_gfx9 {
        return Err(Error::Operand);
    } else if kind != DPP16 {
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
        0x130 | 0x134 if is_gfx9 => Pattern::WaveLeft { rotates: control == 0x134 },
        0x138 | 0x13c if is_gfx9 => Pattern::WaveRight { rotates: control == 0x13c },
        0x142 if is_gfx9 => Pattern::Broadcast(15),
        0x143 if is_gfx9 => Pattern::Broadcast(31),
        0x150..=0x15f if !is_gfx9 => Pattern::Share(amount),
        0x150..=0x15f if generation != Generation::Gfx9 => Pattern::RowBroadcast(amount),
        0x160..=0x16f if !is_gfx9 => Pattern::Xor(amount),
        _ => return Err(Error::Operand),
    };
    Ok(Dpp {
        pattern,
        fetch_inactive: !is_gfx9 && word >> 18 & 1 != 0,
        bound_control: word >> 19 & 1 != 0,
        row_mask: (word >> 28) as u8,
        bank_mask: (word >> 24 & 15) as u8,
    })
}
