//! The PTX around a case's own lines.

use super::{Case, Operand, Side};

/// Each thread's own memory: global at `cell`, shared at `mine`, local at `frame`.
const CELL_BYTES: usize = 64;

impl Case {
    /// The size of the zeroed memory at `scratch`.
    pub fn scratch_bytes(&self) -> usize {
        self.samples * CELL_BYTES
    }

    /// A module whose kernel `test` loads the inputs, runs the lines and stores the outputs. Both
    /// are columns of 8-byte slots.
    pub fn ptx(&self, side: Side) -> String {
        let (mut target, mut module, mut body) =
            (self.target.as_str(), String::new(), String::new());
        for line in &self.lines {
            let line = match (line.split_once(": "), side) {
                (Some(("record", line)), Side::Record) | (Some(("check", line)), Side::Check) => {
                    line
                }
                (Some(("record" | "check", _)), _) => continue,
                _ => line,
            };
            match line.strip_prefix('^') {
                Some(line) => module += &format!("{line}\n"),
                None => body += &format!("    {line}\n"),
            }
        }
        if side == Side::Record && target.len() > "sm_90".len() {
            target = "sm_90";
        }
        let words: Vec<_> = body.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').collect();
        let mut memory = String::new();
        if words.contains(&"mine") {
            let bytes = self.block * CELL_BYTES;
            memory += &format!(
                "    .shared .align 128 .b8 cells_[{bytes}];\n    .reg .b64 mine;\n    mov.u64 mine, cells_;\n    \
                 mad.wide.u32 mine, thread, {CELL_BYTES}, mine;\n"
            );
        }
        if words.contains(&"frame") {
            memory += &format!("    .local .align 16 .b8 frame[{CELL_BYTES}];\n");
        }
        let slot = |column: usize| column * self.samples * 8;
        let declarations: String = self.inputs.iter().chain(&self.outputs).map(declare).collect();
        let loads: String = self
            .inputs
            .iter()
            .enumerate()
            .map(|(column, input)| load(input, slot(column)))
            .collect();
        let stores: String = self
            .outputs
            .iter()
            .enumerate()
            .map(|(column, output)| store(output, slot(column)))
            .collect();
        format!(
            ".version 8.8
.target {target}
.address_size 64
{module}
.visible .entry test(.param .u64 inputs_, .param .u64 outputs_, .param .u64 scratch_, .param .u64 object_)
{{
    .reg .b64 inputs, outputs, scratch, object, cell, offset_;
    .reg .b32 thread, lane, index, size_;
    .reg .b16 flag_;
{declarations}    ld.param.u64 inputs, [inputs_];
    ld.param.u64 outputs, [outputs_];
    ld.param.u64 scratch, [scratch_];
    ld.param.u64 object, [object_];
    cvta.to.global.u64 inputs, inputs;
    cvta.to.global.u64 outputs, outputs;
    cvta.to.global.u64 scratch, scratch;
    mov.u32 thread, %tid.x;
    mov.u32 index, %ctaid.x;
    mov.u32 size_, %ntid.x;
    mad.lo.u32 index, index, size_, thread;
    and.b32 lane, thread, 31;
    mul.wide.u32 offset_, index, 8;
    add.u64 inputs, inputs, offset_;
    add.u64 outputs, outputs, offset_;
    mad.wide.u32 cell, index, {CELL_BYTES}, scratch;
{memory}{loads}    {{
{body}    }}
{stores}    ret;
}}
"
        )
    }
}

fn declare(operand: &Operand) -> String {
    match (operand.bits(), &operand.register) {
        (1, register) => format!("    .reg .pred {register};\n"),
        (bits, register) => format!("    .reg .b{bits} {register};\n"),
    }
}

fn load(input: &Operand, at: usize) -> String {
    match (input.bits(), &input.register) {
        (1, register) => format!(
            "    ld.global.b16 flag_, [inputs+{at}];\n    setp.ne.b16 {register}, flag_, 0;\n"
        ),
        (bits, register) => format!("    ld.global.b{bits} {register}, [inputs+{at}];\n"),
    }
}

fn store(output: &Operand, at: usize) -> String {
    match (output.bits(), &output.register) {
        (1, register) => format!(
            "    selp.b16 flag_, 1, 0, {register};\n    st.global.b16 [outputs+{at}], flag_;\n"
        ),
        (bits, register) => format!("    st.global.b{bits} [outputs+{at}], {register};\n"),
    }
}
