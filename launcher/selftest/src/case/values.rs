//! Input values. They depend only on the operands' types, so related cases compress together.
//! A change here makes every recording stale.

use super::operand::{Element, Operand, Range};

/// SplitMix64: it must never change, which a dependency would not promise.
pub struct Random(pub u64);

impl Random {
    pub fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub fn below(&mut self, bound: u64) -> u64 {
        self.bits() % bound
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u64) as usize]
    }

    /// Clears the low bits of `value` and makes them a rounding tie, or one step from it.
    fn near_tie(&mut self, value: u64, bits: u32) -> u64 {
        let half = 1 << self.below(bits.into());
        let low = self.pick(&[0, half, half, half - 1, half + 1]);
        value & !(half - 1 + half) | low
    }
}

/// The first two inputs meet in every pair of edge values; later ones take them at random.
pub fn generate(inputs: &[Operand], samples: usize) -> Vec<u64> {
    let mut columns: Vec<u64> = Vec::with_capacity(inputs.len() * samples);
    let crossed = inputs.iter().take(2).map(|input| edges(input.element).len()).product::<usize>();
    for (position, input) in inputs.iter().enumerate() {
        let (element, edges) = (input.element, edges(input.element));
        let mut random = Random(position as u64);
        let stride = if position == 1 { self::edges(inputs[0].element).len() } else { 1 };
        let mut lane = |sample: usize, previous: Option<u64>| match input.range {
            Range::Any if sample >= crossed => any(element, previous, &mut random),
            Range::Any if position < 2 => edges[sample / stride % edges.len()],
            Range::Any => random.pick(&edges),
            Range::Whole => encode(element, random.below(9) as f64 - 4.0),
            Range::Between(low, high) => match (element, random.below(16)) {
                (_, 0) => encode(element, low),
                (_, 1) => encode(element, high),
                (Element::Integer { .. }, _) => {
                    encode(element, low + random.below((high - low) as u64 + 1) as f64)
                }
                _ => encode(element, low + (high - low) * (random.bits() as f64 / u64::MAX as f64)),
            },
        };
        for sample in 0..samples {
            let same_type = position > 0 && inputs[position - 1].element == element;
            let previous = same_type.then(|| columns[columns.len() - samples]);
            let packed = (0..input.lanes).map(|index| {
                let shift = index * element.bits();
                let value = lane(
                    (sample + 173 * index as usize) % samples,
                    previous.map(|value| value >> shift),
                );
                (value & element.mask()) << shift
            });
            columns.push(packed.fold(0, |all, one| all | one));
        }
    }
    columns
}

fn edges(element: Element) -> Vec<u64> {
    let sign = 1 << (element.bits() - 1);
    match element {
        Element::Integer { bits: 1 } => vec![0, 1],
        Element::Integer { bits } => {
            let (bits, half) = (u64::from(bits), 1 << (bits / 2));
            let patterns = [0x5555_5555_5555_5555, 0xfedc_ba98_8765_c321, 0x0080_7fff_0080_0080];
            [
                0,
                1,
                2,
                7,
                !0,
                !1,
                sign,
                sign + 1,
                sign - 1,
                half,
                half - 1,
                !half,
                bits - 1,
                bits,
                bits + 1,
                256,
            ]
            .into_iter()
            .chain(patterns)
            .collect()
        }
        Element::Float { exponent, fraction } => {
            let (least_normal, infinity) = (1 << fraction, ((1 << exponent) - 1) << fraction);
            let [half, one, three] = [0.5, 1.0, 3.0].map(|value| encode(element, value));
            let both_signs = [0, 1, least_normal, one, infinity - 1, infinity];
            let nans = [infinity | least_normal >> 1, sign | infinity | 1];
            let others =
                [least_normal - 1, sign | least_normal >> 1, half, one - 1, one + 1, sign | three];
            both_signs
                .into_iter()
                .flat_map(|value| [value, sign | value])
                .chain(nans)
                .chain(others)
                .collect()
        }
    }
}

fn any(element: Element, previous: Option<u64>, random: &mut Random) -> u64 {
    let (bits, sign) = (random.bits(), random.below(2) << (element.bits() - 1));
    match (element, random.below(8), previous) {
        (_, 0, _) | (Element::Integer { bits: 1 }, ..) => bits,
        // Near the input before, for cancellation and equality.
        (_, 1, Some(previous)) => (previous ^ sign).wrapping_add(random.below(5)).wrapping_sub(2),
        (Element::Integer { bits: width }, kind, _) => {
            let value = (bits & element.mask()) >> random.below(width.into());
            let value =
                if kind > 4 { random.near_tie(bits & element.mask(), width) } else { value };
            if sign == 0 { value } else { value.wrapping_neg() }
        }
        (Element::Float { exponent, fraction }, kind, _) => {
            // Where some integer or float type starts or ends.
            const LIMITS: [i64; 16] =
                [-149, -133, -126, -64, -24, -14, -9, -1, 7, 8, 15, 23, 31, 63, 64, 127];
            let bias = (1 << (exponent - 1)) - 1;
            let power = match kind {
                1..=3 => random.below(9) as i64 - 4,
                4..=6 => random.pick(&LIMITS) + random.below(3) as i64 - 1,
                _ => random.pick(&[-bias, 1 - bias, 2 - bias, -bias / 2, bias - 1, bias]),
            };
            let bits = if random.below(2) == 0 { bits } else { random.near_tie(bits, fraction) };
            let field = if (-bias..=bias).contains(&power) {
                power + bias
            } else {
                random.below(2 * bias as u64) as i64
            };
            sign | (field as u64) << fraction | bits & ((1 << fraction) - 1)
        }
    }
}

/// Truncates, and gives zero for what would be subnormal.
fn encode(element: Element, value: f64) -> u64 {
    let Element::Float { exponent, fraction } = element else { return value as i64 as u64 };
    let bits = value.to_bits();
    let field = (bits >> 52 & 0x7ff) as i64 - 1023 + (1 << (exponent - 1)) - 1;
    let magnitude = if field > 0 {
        (field as u64) << fraction | (bits << 12 >> 12) >> (52 - fraction)
    } else {
        0
    };
    bits >> 63 << (exponent + fraction) | magnitude
}
