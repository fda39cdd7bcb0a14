//! PTX's `*.sync` operations, in terms of those on the active lanes. Their members are by now known
//! to be active together.
//!
//! Lanes with different member masks may run one instruction together, so each result is formed
//! for the whole wave and then cut down to the lane's own mask.

use super::{dpp16, swizzle};
use crate::ir::lanes::{
    WARP_SIZE, ballot, broadcast, for_active_lanes, gather, lane, shuffle_source,
};
use crate::ir::{Intrinsic, Ordering, Reduction, Scope, Shuffle, Ty, Val, Warp};
use crate::target::{CrossLane, Target};

pub fn expand<'b>(op: Warp, args: &[Val<'b>], target: &Target) -> Val<'b> {
    let (b, mask) = (args[0].b, args[0]);
    match op {
        Warp::Ballot => ballot(args[1]) & mask,
        Warp::Shuffle(mode) => shuffle(mode, [args[1], args[2], args[3]], target),
        Warp::Match => matching(args[1]) & mask,
        Warp::Reduce(reduction) => reduce(reduction, mask, args[1], target),
        Warp::Align => unreachable!("the `convergence` pass removes these"),
        Warp::Sync => {
            b.fence(Ordering::Release, Scope::Warp);
            let barrier = b.call(Intrinsic::WaveBarrier, Ty::VOID, []);
            b.fence(Ordering::Acquire, Scope::Warp);
            barrier
        }
    }
}

fn shuffle<'b>(mode: Shuffle, [value, b, c]: [Val<'b>; 3], target: &Target) -> Val<'b> {
    let builder = value.b;
    let source_in = |lane| shuffle_source(mode, lane, b, c).0;
    let fixed: Option<Vec<_>> =
        (0..WARP_SIZE).map(|lane| source_in(builder.word(lane)).constant()).collect();
    let permuted = fixed.and_then(|sources| {
        let source_of = |lane| sources[lane as usize] as u32;
        match target.facts.cross_lane {
            CrossLane::Dpp16 => dpp16::permute(value, source_of),
            CrossLane::Swizzle => swizzle::permute(value, source_of),
        }
    });
    permuted.unwrap_or_else(|| gather(value, source_in(lane(builder))))
}

fn matching(value: Val) -> Val {
    let b = value.b;
    let peers = b.var(b.word(0));
    for_active_lanes(b, |source| {
        let is_same = value.eq(broadcast(value, source));
        let same = ballot(is_same);
        b.set(peers, b.get(peers).unless(is_same, same));
        same
    });
    b.get(peers)
}

fn reduce<'b>(reduction: Reduction, mask: Val<'b>, value: Val<'b>, target: &Target) -> Val<'b> {
    let b = value.b;
    let combine = |x: Val<'b>, y: Val<'b>| match reduction {
        Reduction::Add => x + y,
        Reduction::And => x & y,
        Reduction::Or => x | y,
        Reduction::Xor => x ^ y,
        Reduction::Min { signed } => x.min(y, signed),
        Reduction::Max { signed } => x.max(y, signed),
    };
    let whole_warp = || {
        let steps = (0..WARP_SIZE.ilog2()).map(|step| 1 << step);
        steps.fold(value, |sum, distance| {
            combine(sum, shuffle(Shuffle::Butterfly, [sum, b.word(distance), b.word(31)], target))
        })
    };
    let lane_by_lane = || {
        let (sum, others) = (b.var(value), mask & !(b.word(1) << lane(b)));
        for_active_lanes(b, |source| {
            let (so_far, bit) = (b.get(sum), b.word(1) << source);
            b.set(
                sum,
                so_far.unless((others & bit).ne(0), combine(so_far, broadcast(value, source))),
            );
            bit
        });
        b.get(sum)
    };
    b.either(ballot(mask.eq(-1)).eq(-1), whole_warp, lane_by_lane)
}
