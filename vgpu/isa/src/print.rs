//! Instructions as text that LLVM assembles back to the same words.
//!
//! The alternate form names the half of every 16-bit register, as LLVM 21 wants and LLVM 19 refuses.

use crate::*;
use std::fmt::{self, Display, Formatter};

/// An instruction being put together: mnemonic, operands with commas between, then modifiers.
struct Line {
    text: String,
    separator: &'static str,
}

impl Line {
    fn new(mnemonic: impl Display) -> Self {
        Self { text: mnemonic.to_string(), separator: " " }
    }

    fn operand(mut self, operand: impl Display) -> Self {
        self.text += &format!("{}{operand}", self.separator);
        Self { separator: ", ", ..self }
    }

    fn operands(self, operands: impl IntoIterator<Item = impl Display>) -> Self {
        operands.into_iter().fold(self, Self::operand)
    }

    fn operand_or_off(self, registers: Option<Registers>) -> Self {
        self.operand(registers.map_or("off".into(), |registers| registers.to_string()))
    }

    fn flag(mut self, present: bool, modifier: impl Display) -> Self {
        if present {
            self.text += &format!(" {modifier}");
        }
        self
    }

    fn number(self, name: &str, value: impl Into<i64>) -> Self {
        let value = value.into();
        self.flag(value != 0, format_args!("{name}:{value}"))
    }

    /// A list of bits, left out when all have their default value.
    fn bits(self, name: &str, bits: impl Iterator<Item = bool>, default: bool) -> Self {
        let bits: Vec<_> = bits.collect();
        let present = bits.iter().any(|&bit| bit != default);
        self.flag(present, format_args!("{name}:{}", list(bits.iter().map(|&bit| u8::from(bit)))))
    }

    fn policy(self, policy: Policy) -> Self {
        policy
            .modifiers
            .iter()
            .fold(self, |line, modifier| line.flag(!modifier.is_empty(), modifier))
    }
}

fn list(items: impl Iterator<Item = impl Display>) -> String {
    format!("[{}]", items.map(|item| item.to_string()).collect::<Vec<_>>().join(","))
}

impl Display for Instruction {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let line = match self {
            Self::Scalar(instruction) => scalar(instruction),
            Self::ScalarLoad(load) => {
                let line = Line::new(load.name).operands([load.result, load.base]);
                match load.offset_register {
                    sgpr::NULL => line.operand(load.offset),
                    number => {
                        line.operand(Registers::scalar(number, 1)).number("offset", load.offset)
                    }
                }
                .policy(load.policy)
            }
            Self::Vector(instruction) => vector(instruction, formatter.alternate()),
            Self::Dual(x, y) => vector(x, false).flag(true, "::").flag(true, vector(y, false).text),
            Self::Ds(ds) => {
                let data = if ds.reversed { [ds.data[1], ds.data[0]] } else { ds.data };
                let line = Line::new(format_args!("ds_{}", ds.name))
                    .operands([ds.result, ds.address].into_iter().chain(data).flatten());
                match ds.op {
                    DsOp::Pair(..) => {
                        line.number("offset0", ds.offset & 0xff).number("offset1", ds.offset >> 8)
                    }
                    _ => line.number("offset", ds.offset),
                }
            }
            Self::Flat(instruction) => flat(instruction),
            Self::Buffer(instruction) => buffer(instruction),
            Self::Image(instruction) => image(instruction),
            Self::Cache(control) => Line::new(control.name).policy(control.policy),
        };
        formatter.write_str(&line.text)
    }
}

fn scalar(instruction: &Scalar) -> Line {
    use ScalarOp::*;
    let line = Line::new(instruction.name).operands(instruction.result);
    // A relocation can leave a literal that the assembler would make an inline constant.
    let source = |operand: &Operand| match operand.place {
        Place::Literal(bits) if (-16..=64).contains(&(bits as i32)) => format!("lit({operand})"),
        _ => operand.to_string(),
    };
    let immediate = instruction.immediate.map(|value| format!("{value:#x}"));
    match instruction.op {
        s_setreg_b32 | s_setreg_imm32_b32 => {
            line.operands(immediate).operands(&instruction.sources)
        }
        s_endpgm | s_barrier | s_code_end | s_wait_idle | s_wakeup | s_icache_inv
        | s_set_gpr_idx_off => line,
        _ => line.operands(instruction.sources.iter().map(source)).operands(immediate),
    }
}

fn mnemonic(instruction: &Vector) -> String {
    let name = match instruction.op {
        Operation::Alu(_) | Operation::Mfma(_) => instruction.name.to_owned(),
        Operation::Compare(compare) => {
            const FLOAT: [&str; 16] = [
                "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle",
                "neq", "nlt", "t",
            ];
            const INTEGER: [&str; 8] = ["f", "lt", "eq", "le", "gt", "ne", "ge", "t"];
            let (kind, relations) = match compare.ty {
                Type::F16 | Type::F32 | Type::F64 => ('f', &FLOAT[..]),
                _ => (if compare.signed { 'i' } else { 'u' }, &INTEGER[..]),
            };
            let test = match compare.test {
                Test::Relation(outcomes) => relations[usize::from(outcomes)],
                Test::Class => "class",
            };
            let bits = if compare.ty.is_short() { 16 } else { 32 * compare.ty.registers() };
            let exec = if compare.writes_exec { "x" } else { "" };
            format!("{}{exec}_{test}_{kind}{bits}", instruction.name)
        }
    };
    match instruction.encoding {
        Encoding::Dual => name.replacen("v_", "v_dual_", 1),
        Encoding::Long { .. } if instruction.dpp.is_some() => name + "_e64_dpp",
        Encoding::Long { has_short_form: true } => name + "_e64",
        Encoding::Sdwa(_) => name + "_sdwa",
        _ => name,
    }
}

fn has_named_half(operand: &Operand) -> bool {
    operand.ty.is_short() && matches!(operand.place, Place::Vgpr(_))
}

fn vector(instruction: &Vector, halves: bool) -> Line {
    let Vector { result, sources, encoding, .. } = instruction;
    let implicit_mask = *encoding == Encoding::Scalar
        || matches!(instruction.op, Operation::Compare(compare) if compare.writes_exec)
            && instruction.mask_result.is_some_and(|mask| mask.count == 1);
    let implicit_source = instruction.special() == Some(Trait::Accumulates)
        || *encoding == Encoding::Dual && instruction.op == Operation::Alu(VectorOp::v_cndmask_b32);
    let named = &sources[..sources.len() - usize::from(implicit_source)];
    let mixed = matches!(instruction.op, Operation::Alu(op) if op.signature().name.starts_with("v_fma_mix"));
    let text = |operand: &Operand| match encoding {
        Encoding::Short if operand.high => format!("{operand:#}"),
        Encoding::Short | Encoding::Long { .. } if halves => format!("{operand:#}"),
        Encoding::Packed { .. } if !mixed => Operand { neg: false, ..*operand }.to_string(),
        _ => operand.to_string(),
    };
    let source = |(index, operand)| match encoding {
        Encoding::Sdwa(sdwa) if sdwa.sign_extend.get(index) == Some(&true) => {
            format!("sext({operand})")
        }
        _ => text(operand),
    };
    let mut line = Line::new(mnemonic(instruction))
        .operands(result.iter().map(text))
        .operands(instruction.mask_result.filter(|_| !implicit_mask))
        .operands(named.iter().enumerate().map(source));
    let each_source = |bits: u8| (0..sources.len()).map(move |index| bits >> index & 1 != 0);
    match *encoding {
        Encoding::Short | Encoding::Dual | Encoding::Sdwa(_) | Encoding::Scalar => {}
        Encoding::Matrix { cbsz, abid, blgp } => {
            line = line.number("cbsz", cbsz).number("abid", abid).number("blgp", blgp)
        }
        Encoding::Packed { .. } if instruction.name.starts_with("v_accvgpr") => {}
        Encoding::Long { .. } => {
            let selected = |operand: &Operand| operand.high && !(halves && has_named_half(operand));
            line = line.bits("op_sel", sources.iter().chain(result).map(selected), false)
        }
        Encoding::Packed { select_high, negate_high } => {
            line = line.bits("op_sel", sources.iter().map(|source| source.high), false);
            line = line.bits("op_sel_hi", each_source(select_high), !mixed);
            if !mixed {
                line = line.bits("neg_lo", sources.iter().map(|source| source.neg), false);
                line = line.bits("neg_hi", each_source(negate_high), false);
            }
        }
    }
    let scale = ["", "mul:2", "mul:4", "div:2"][usize::from(instruction.output_modifier)];
    line = line.flag(instruction.clamp, "clamp").flag(!scale.is_empty(), scale);
    if let Encoding::Sdwa(sdwa) = encoding {
        let unused = ["PAD", "SEXT", "PRESERVE"][sdwa.unused as usize];
        line = line.flag(
            result.is_some(),
            format_args!("dst_sel:{} dst_unused:UNUSED_{unused}", sdwa.result),
        );
        for (index, part) in sdwa.sources.iter().take(sources.len()).enumerate() {
            line = line.flag(true, format_args!("src{index}_sel:{part}"));
        }
    }
    match instruction.dpp {
        Some(dpp @ Dpp { pattern: Pattern::Eight(_), .. }) => {
            line.flag(true, dpp.pattern).number("fi", dpp.fetch_inactive)
        }
        Some(dpp) => line
            .flag(
                true,
                format_args!(
                    "{} row_mask:{:#x} bank_mask:{:#x}",
                    dpp.pattern, dpp.row_mask, dpp.bank_mask
                ),
            )
            .number("bound_ctrl", dpp.bound_control)
            .number("fi", dpp.fetch_inactive),
        None => line,
    }
}

fn flat(instruction: &Flat) -> Line {
    let prefix = match instruction.segment {
        Segment::Flat => "flat",
        Segment::Scratch => "scratch",
        Segment::Global => "global",
    };
    let mut line = Line::new(format_args!("{prefix}_{}", instruction.name))
        .operands(instruction.result)
        .operand_or_off(instruction.vector_address)
        .operands(instruction.data);
    if instruction.segment != Segment::Flat {
        line = line.operand_or_off(instruction.scalar_address);
    }
    line.number("offset", instruction.offset).policy(instruction.policy)
}

fn buffer(instruction: &Buffer) -> Line {
    let (index, offset) = (instruction.index, instruction.vector_offset);
    let count = u8::from(index.is_some()) + u8::from(offset.is_some());
    Line::new(format_args!("buffer_{}", instruction.name))
        .operands(instruction.data.or(instruction.result))
        .operand_or_off(index.or(offset).map(|first| Registers::vector(first, count)))
        .operand(instruction.descriptor)
        .operand(instruction.scalar_offset)
        .flag(index.is_some(), "idxen")
        .flag(offset.is_some(), "offen")
        .number("offset", instruction.offset)
        .policy(instruction.policy)
}

fn image(instruction: &Image) -> Line {
    let Image { address, listed, .. } = instruction;
    let length = |index| if index == listed - 1 { address.len() - index } else { 1 };
    let runs = (0..*listed).map(|index| Registers::vector(address[index], length(index) as u8));
    let address = if *listed > 1 { list(runs) } else { runs.map(|run| run.to_string()).collect() };
    // On gfx9, LLVM shows the least address that an opcode of its kind can have.
    let least = 1 + u8::from(instruction.level == Level::Gradients);
    let layered = instruction.deferred.as_ref().map(|deferred| deferred.layered);
    let address =
        layered.map_or(address, |_| Registers::vector(instruction.address[0], least).to_string());
    let dimension =
        ["1D", "2D", "3D", "CUBE", "1D_ARRAY", "2D_ARRAY"][instruction.dimension as usize];
    Line::new(format_args!("image_{}", instruction.name))
        .operands(instruction.data.or(instruction.result))
        .operand(address)
        .operand(instruction.descriptor)
        .operands(instruction.sampler)
        .flag(true, format_args!("dmask:{:#x}", instruction.channel_mask))
        .flag(layered.is_none(), format_args!("dim:SQ_RSRC_IMG_{dimension}"))
        .flag(instruction.unnormalized, "unorm")
        .policy(instruction.policy)
        .flag(instruction.short, "a16")
        .flag(layered == Some(true), "da")
        .flag(instruction.packed, "d16")
}

impl Display for Part {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match self {
            Self::Byte(index) => write!(formatter, "BYTE_{index}"),
            Self::Word(index) => write!(formatter, "WORD_{index}"),
            Self::Dword => write!(formatter, "DWORD"),
        }
    }
}

impl Display for Pattern {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        match *self {
            Self::Quad(lanes) => {
                write!(formatter, "quad_perm:{}", list((0..4).map(|lane| lanes >> (2 * lane) & 3)))
            }
            Self::Eight(lanes) => {
                write!(formatter, "dpp8:{}", list((0..8).map(|lane| lanes >> (3 * lane) & 7)))
            }
            Self::ShiftLeft(amount) => write!(formatter, "row_shl:{amount}"),
            Self::ShiftRight(amount) => write!(formatter, "row_shr:{amount}"),
            Self::RotateRight(amount) => write!(formatter, "row_ror:{amount}"),
            Self::Mirror => write!(formatter, "row_mirror"),
            Self::HalfMirror => write!(formatter, "row_half_mirror"),
            Self::Share(lane) => write!(formatter, "row_share:{lane}"),
            Self::Xor(mask) => write!(formatter, "row_xmask:{mask}"),
            Self::WaveLeft { rotates } => {
                write!(formatter, "wave_{}l:1", if rotates { "ro" } else { "sh" })
            }
            Self::WaveRight { rotates } => {
                write!(formatter, "wave_{}r:1", if rotates { "ro" } else { "sh" })
            }
            Self::Broadcast(lane) => write!(formatter, "row_bcast:{lane}"),
            Self::RowBroadcast(lane) => write!(formatter, "row_newbcast:{lane}"),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let mut text = match self.place {
            Place::Sgpr(first) => Registers::scalar(first, self.ty.registers()).to_string(),
            Place::Vgpr(first) => Registers::vector(first, self.ty.registers()).to_string(),
            Place::Agpr(first) => Registers {
                file: File::Accumulator,
                ..Registers::vector(first, self.ty.registers())
            }
            .to_string(),
            Place::Integer(value) => value.to_string(),
            Place::Float(index) => format!("{:?}", INLINE_FLOATS[usize::from(index)].0),
            // LLVM 22 refuses more bits than the operand has.
            Place::Literal(bits) if self.ty.is_short() && !self.high => {
                format!("{:#x}", bits as u16)
            }
            Place::Literal(bits) => format!("{bits:#x}"),
            Place::Aperture(Aperture::SharedBase) => "src_shared_base".into(),
            Place::Aperture(Aperture::SharedLimit) => "src_shared_limit".into(),
            Place::Aperture(Aperture::PrivateBase) => "src_private_base".into(),
            Place::Aperture(Aperture::PrivateLimit) => "src_private_limit".into(),
        };
        if formatter.alternate() && has_named_half(self) {
            text += if self.high { ".h" } else { ".l" };
        }
        if self.abs {
            text = format!("|{text}|");
        }
        match (self.neg, self.constant()) {
            (false, _) => write!(formatter, "{text}"),
            (true, None) => write!(formatter, "-{text}"),
            (true, Some(_)) => write!(formatter, "neg({text})"),
        }
    }
}

impl Display for Registers {
    fn fmt(&self, formatter: &mut Formatter) -> fmt::Result {
        let (prefix, first) = match (self.file, self.first, self.count) {
            (File::Vector, first, _) => ("v", first),
            (File::Accumulator, first, _) => ("a", first),
            (_, first @ sgpr::FLAT_SCRATCH..sgpr::SCC, count) => {
                let name = if first < sgpr::XNACK_MASK { "flat_scratch" } else { "xnack_mask" };
                let part = if count == 2 { "" } else { ["_lo", "_hi"][usize::from(first % 2)] };
                return write!(formatter, "{name}{part}");
            }
            (_, first @ ..sgpr::GENERAL, _) => ("s", first),
            (_, first @ sgpr::TTMP0..sgpr::NULL, _) => ("ttmp", first - sgpr::TTMP0),
            (_, named, count) => {
                return formatter.write_str(match (named, count) {
                    (sgpr::VCC, 1) => "vcc_lo",
                    (sgpr::VCC, _) => "vcc",
                    (sgpr::VCC_HI, _) => "vcc_hi",
                    (sgpr::NULL, _) => "null",
                    (sgpr::M0, _) => "m0",
                    (sgpr::EXEC, 1) => "exec_lo",
                    (sgpr::EXEC, _) => "exec",
                    (sgpr::EXEC_HI, _) => "exec_hi",
                    _ => "src_scc",
                });
            }
        };
        match self.count {
            1 => write!(formatter, "{prefix}{first}"),
            count => write!(
                formatter,
                "{prefix}[{first}:{}]",
                usize::from(first) + usize::from(count) - 1
            ),
        }
    }
}
