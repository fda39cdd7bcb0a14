//! The faces of a cubemap (CUDA guide, "Cubemap Textures").

use std::ops::Neg;

use super::to_float;
use crate::ir::{Ty, Val};

/// Where a direction meets the cube.
pub struct Projection<'a> {
    pub face: Val<'a>,
    /// The size of the direction's largest component.
    pub major: Val<'a>,
    /// The other two, along the face's x and y.
    pub minor: [Val<'a>; 2],
}

pub fn project([x, y, z]: [Val; 3]) -> Projection {
    let is_z = z.abs().ge(x.abs()) & z.abs().ge(y.abs());
    let is_y = y.abs().ge(x.abs());
    let by_axis = |[for_x, for_y, for_z]: [_; 3]| is_z.select(for_z, is_y.select(for_y, for_x));
    let major = by_axis([x, y, z]);
    let is_negative = major.is_negative();
    let signed = |value| is_negative.select(Val::neg(value), value);
    Projection {
        face: by_axis([0, 2, 4].map(|face| x.b.word(face))) + is_negative.to_width(32),
        major: major.abs(),
        minor: [by_axis([signed(-z), x, signed(x)]), by_axis([-y, signed(z), -y])],
    }
}

/// The face and texel that `texel` of `face` stands for, when it may be one beyond an edge.
pub fn across_edge<'a>(
    face: Val<'a>,
    texel: [Val<'a>; 2],
    size: Val<'a>,
) -> (Val<'a>, [Val<'a>; 2]) {
    // Directions count half texels from the cube's centre, so they are whole numbers and exact.
    let ([s, t], side) = (texel.map(|index| to_float(index * 2 + 1 - size)), to_float(size));
    let signed = |value: Val<'a>| value.unless((face & 1).ne(0), -value);
    let by_axis =
        |for_x: Val<'a>, for_y, for_z| for_x.unless(face.ge(2), for_y).unless(face.ge(4), for_z);
    let Projection { face, minor, .. } = project([
        by_axis(signed(side), s, signed(s)),
        by_axis(-t, signed(side), -t),
        by_axis(signed(-s), signed(t), signed(side)),
    ]);
    let index =
        |minor: Val<'a>| ((minor + side) * 0.5).float_to_int(Ty::I32, false).min(size - 1, false);
    (face, minor.map(index))
}
