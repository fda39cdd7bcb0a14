//! Changes that are likely to get past a reader's first checks.

use crate::Random;

const EDGES: [u64; 10] =
    [0, 1, 8, 0x40, 0xff, 0xffff, 0x7fff_ffff, 0xffff_ffff, 1 << 63, u64::MAX - 7];

const WORDS: &[&str] = &[
    "é",
    "\0",
    "{",
    "}",
    "\"",
    "/*",
    "-",
    "!",
    "_",
    "|",
    "@",
    "0",
    "1",
    "31",
    "33",
    "64",
    "-1",
    "4294967296",
    "0x8000000000000000",
    "0f7FC00000",
    "1.5",
];

/// Mostly sets a field to a value at the edge of its range.
pub fn damage_bytes(input: &[u8], other: &[u8], random: &mut Random) -> Vec<u8> {
    let mut bytes = [input, &[0]].concat();
    let at = random.below(bytes.len());
    match random.below(8) {
        0 => bytes.truncate(at + 1),
        1 => drop(bytes.splice(at..at, other.iter().skip(at).take(random.below(64)).copied())),
        2 | 3 => bytes[at] ^= 1 << random.below(8),
        _ => {
            let (size, value) = (1 << random.below(4), EDGES[random.below(EDGES.len())]);
            let field = bytes[at / size * size..].iter_mut().take(size);
            field.zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = new);
        }
    }
    bytes.pop();
    bytes
}

/// Replaces, adds, removes or swaps lines or tokens. A token is mostly replaced by one of its kind.
pub fn damage_tokens(input: &[u8], other: &[u8], random: &mut Random) -> Vec<u8> {
    let by_line = random.below(3) == 0;
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"_%$".contains(byte);
    let together = |a: &u8, b: &u8| match by_line {
        true => *a != b'\n',
        false => (is_word(a) || *a == b'.') && is_word(b) || *a == b' ' && *b == b' ',
    };
    let [mut pieces, others] = [input, other].map(|it| Vec::from_iter(it.chunk_by(together)));
    if pieces.is_empty() || others.is_empty() {
        return [input, other].concat();
    }
    let (at, elsewhere) = (random.below(pieces.len()), random.below(pieces.len()));
    let kind = |piece: &[u8]| (piece[0] == b'.', piece[0].is_ascii_digit(), is_word(&piece[0]));
    let mut alike = |pool: &[&[u8]]| {
        let mut tries = (0..20).map(|_| random.below(pool.len()));
        tries.find(|&it| kind(pool[it]) == kind(pieces[at])).unwrap_or(0)
    };
    let (own, foreign) = (pieces[alike(&pieces)], others[alike(&others)]);
    match random.below(9) {
        0 => pieces[at] = WORDS[random.below(WORDS.len())].as_bytes(),
        1 | 2 => pieces[at] = own,
        3 | 4 => pieces[at] = foreign,
        5 => pieces.insert(at, own),
        6 => pieces.insert(at, foreign),
        7 => pieces[at] = b"",
        _ => pieces.swap(at, elsewhere),
    }
    pieces.concat()
}
