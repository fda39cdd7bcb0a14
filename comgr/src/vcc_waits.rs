//! On RDNA 4, a scalar write of VCC needs a wait before it is read. LLVM 21 and 22 lose that wait where
//! the path joins one that has a vector write. The fault is in LLVM's last pass, so the cure is made in
//! its assembly, for the few kernels that leave such a write unread at the end of a block.

use std::collections::HashSet;

use crate::Function;

/// It waits for scalar writes of scalar registers.
const WAIT: &str = "\ts_wait_alu 0xfffe";

pub fn applies_to(target: &str) -> bool {
    target.starts_with("gfx12")
}

fn is_branch(line: &str) -> bool {
    line.starts_with("s_branch") || line.starts_with("s_cbranch")
}

/// Whether a scalar write of VCC is still unread, after each line of assembly in turn.
#[derive(Default)]
struct Pending(bool);

impl Pending {
    fn needs_wait_before(&mut self, line: &str) -> bool {
        let line = line.split(';').next().unwrap_or_default().trim();
        if line.contains("vcc") {
            let destination = line.split_whitespace().nth(1).unwrap_or_default();
            let is_test = line.starts_with("s_cmp") || line.starts_with("s_bitcmp");
            self.0 = line.starts_with("s_") && !is_test && destination.starts_with("vcc");
            return false;
        }
        (is_branch(line) || line.ends_with(':')) && std::mem::take(&mut self.0)
    }
}

pub fn are_missing(function: &Function) -> bool {
    let target = |instruction: &crate::Instruction| {
        let text = Some(instruction.text.trim()).filter(|text| is_branch(text))?;
        let words = text.split_whitespace().nth(1)?.parse::<u16>().ok()?.cast_signed();
        instruction.address.checked_add_signed(4 + 4 * i64::from(words))
    };
    let labels: HashSet<_> = function.instructions.iter().filter_map(target).collect();
    let mut pending = Pending::default();
    function.instructions.iter().any(|it| {
        labels.contains(&it.address) && pending.needs_wait_before("label:")
            || pending.needs_wait_before(&it.text)
    })
}

pub fn add(assembly: &str) -> String {
    let mut pending = Pending::default();
    let lines = assembly.lines();
    let lines = lines
        .flat_map(|line| pending.needs_wait_before(line).then_some(WAIT).into_iter().chain([line]));
    lines.flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_that_outlives_its_block_gets_a_wait() {
        let read = "\ts_and_b32 vcc_lo, exec_lo, s0\n\ts_cbranch_vccz .LBB0_2\n.LBB0_1:\n";
        assert_eq!(add(read), read);
        let unread = add("\ts_mov_b32 vcc_lo, 0\n.LBB0_2: ; %join\n");
        assert_eq!(unread, format!("\ts_mov_b32 vcc_lo, 0\n{WAIT}\n.LBB0_2: ; %join\n"));
    }
}
