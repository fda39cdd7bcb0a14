//! Waits that LLVM loses where two paths join. The faults are in its last passes, so they are cured in
//! its assembly, for the few kernels that are at risk.

use std::collections::HashSet;

use crate::{Function, Instruction};

/// The wait states between an MFMA of two passes and a use of its result, on the GPU that needs most.
const MFMA_WAIT_STATES: u32 = 6;

/// Follows one hazard through the lines of a function.
#[derive(Clone, Copy)]
pub enum Watch {
    /// RDNA 4 needs a wait after a scalar write of VCC. LLVM loses it if the write is still unread
    /// where its path joins one with a vector write.
    Vcc { is_unread: bool },
    /// LLVM counts the wait states after an MFMA along one path only, and can miss the shorter one
    /// that skips an `if`.
    Mfma { states_left: u32 },
}

fn is_branch(line: &str) -> bool {
    line.starts_with("s_branch") || line.starts_with("s_cbranch")
}

impl Watch {
    /// What this LLVM text needs on this target.
    pub fn of(text: &str, target: &str) -> Option<Self> {
        if target.starts_with("gfx12") {
            return Some(Self::Vcc { is_unread: false });
        }
        text.contains("@llvm.amdgcn.mfma.").then_some(Self::Mfma { states_left: 0 })
    }

    /// The wait that must come before this line.
    fn before(&mut self, line: &str) -> Option<String> {
        let line = line.split(';').next().unwrap_or_default().trim();
        match self {
            Self::Vcc { is_unread } if line.contains("vcc") => {
                let destination = line.split_whitespace().nth(1).unwrap_or_default();
                let is_test = line.starts_with("s_cmp") || line.starts_with("s_bitcmp");
                *is_unread = line.starts_with("s_") && !is_test && destination.starts_with("vcc");
                None
            }
            Self::Vcc { is_unread } => {
                let ends_block = is_branch(line) || line.ends_with(':');
                (ends_block && std::mem::take(is_unread)).then(|| "s_wait_alu 0xfffe".to_owned())
            }
            Self::Mfma { states_left } => {
                if line.starts_with("v_mfma") {
                    *states_left = MFMA_WAIT_STATES;
                } else if line.starts_with("s_cbranch_exec") && *states_left > 0 {
                    return Some(format!("s_nop {}", std::mem::take(states_left) - 1));
                } else if line.starts_with(|it: char| it.is_lowercase()) && !line.ends_with(':') {
                    *states_left = states_left.saturating_sub(1);
                }
                None
            }
        }
    }

    pub fn finds_risk(mut self, function: &Function) -> bool {
        let target = |instruction: &Instruction| {
            let text = Some(instruction.text.trim()).filter(|text| is_branch(text))?;
            let words = text.split_whitespace().nth(1)?.parse::<u16>().ok()?.cast_signed();
            instruction.address.checked_add_signed(4 + 4 * i64::from(words))
        };
        let labels: HashSet<_> = function.instructions.iter().filter_map(target).collect();
        function.instructions.iter().any(|it| {
            labels.contains(&it.address) && self.before("label:").is_some()
                || self.before(&it.text).is_some()
        })
    }

    pub fn add_waits(mut self, assembly: &str) -> String {
        let with_wait = |line| match self.before(line) {
            Some(wait) => format!("{wait}\n{line}\n"),
            None => format!("{line}\n"),
        };
        assembly.lines().map(with_wait).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_write_of_vcc_that_outlives_its_block_gets_a_wait() {
        let watch = Watch::of("", "gfx1201").unwrap();
        let read = "s_and_b32 vcc_lo, exec_lo, s0\ns_cbranch_vccz .LBB0_2\n.LBB0_1:\n";
        assert_eq!(watch.add_waits(read), read);
        assert_eq!(
            watch.add_waits("s_mov_b32 vcc_lo, 0\n.LBB0_2: ; %join\n"),
            "s_mov_b32 vcc_lo, 0\ns_wait_alu 0xfffe\n.LBB0_2: ; %join\n"
        );
    }

    #[test]
    fn an_mfma_ends_before_a_branch_does() {
        let watch = Watch::of("call @llvm.amdgcn.mfma.i32.4x4x4i8", "gfx90a").unwrap();
        assert_eq!(
            watch.add_waits("v_mfma_i32_4x4x4i8\n; %bb.1:\ns_and_saveexec_b64\ns_cbranch_execz\n"),
            "v_mfma_i32_4x4x4i8\n; %bb.1:\ns_and_saveexec_b64\ns_nop 4\ns_cbranch_execz\n"
        );
    }
}
