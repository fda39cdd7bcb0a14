//! The graph API's numbers.

use std::ops::RangeInclusive;

// Kinds of descriptor.
pub const FUNCTION: i32 = 0;
pub const SETTINGS: i32 = 1;
pub const ENGINE: i32 = 2;
pub const CONFIGURATION: i32 = 3;
pub const HEURISTIC: i32 = 4;
pub const PLAN: i32 = 5;
pub const FORWARD: i32 = 10;
pub const BACKWARD_FILTER: i32 = 11;
pub const BACKWARD_DATA: i32 = 12;
pub const POINTWISE: i32 = 13;
pub const GRAPH: i32 = 15;
pub const PACK: i32 = 16;
pub const TENSOR: i32 = 17;

// Attributes. Those of operations are in the tables that read them.
pub const FUNCTION_MODE: i32 = 0;
pub const FUNCTION_NAN: i32 = 2;
/// The upper clip and the slope follow.
pub const FUNCTION_LOWER_CLIP: i32 = 3;
pub const FUNCTION_ELU_ALPHA: i32 = 6;
pub const FUNCTION_SWISH_BETA: i32 = 8;
pub const SETTINGS_COMPUTE: i32 = 100;
pub const SETTINGS_MODE: i32 = 101;
/// The paddings before and after, the strides and the dilations.
pub const SETTINGS_LISTS: [i32; 4] = [105, 104, 103, 102];
pub const HEURISTIC_GRAPH: i32 = 201;
pub const HEURISTIC_RESULTS: i32 = 202;
pub const CONFIGURATION_ENGINE: i32 = 300;
pub const CONFIGURATION_WORKSPACE: i32 = 303;
pub const CONFIGURATION_SHARED_MEMORY: i32 = 304;
pub const PLAN_CONFIGURATION: i32 = 401;
pub const PLAN_WORKSPACE: i32 = 402;
pub const POINTWISE_FUNCTION: i32 = 750;
/// Each operand, and its scale.
pub const POINTWISE_OPERANDS: [(i32, i32); 2] = [(751, 754), (752, 755)];
pub const POINTWISE_RESULT: i32 = 753;
pub const GRAPH_OPERATIONS: i32 = 801;
pub const GRAPH_ENGINE_COUNT: i32 = 802;
pub const GRAPH_IS_DYNAMIC: i32 = 803;
pub const TENSOR_TYPE: i32 = 901;
pub const TENSOR_SIZES: i32 = 902;
pub const TENSOR_STRIDES: i32 = 903;
pub const TENSOR_VECTOR: i32 = 904;
pub const TENSOR_ID: i32 = 906;
pub const TENSOR_IS_VIRTUAL: i32 = 907;
pub const TENSOR_IS_BY_VALUE: i32 = 908;
pub const TENSOR_REORDERING: i32 = 909;
pub const PACK_IDS: i32 = 1000;
pub const PACK_ADDRESSES: i32 = 1001;
pub const PACK_WORKSPACE: i32 = 1003;
pub const ENGINE_GRAPH: i32 = 1300;
pub const ENGINE_INDEX: i32 = 1301;

/// Intermediates, knobs, layouts, and notes on arithmetic and behaviour.
pub const EMPTY_LISTS: [i32; 8] = [301, 302, 403, 404, 1302, 1303, 1304, 1305];

/// The kinds that we have, and the attributes that may be set on each. Kinds 6 to 9 are made only
/// to receive the lists above.
pub const KINDS: [(i32, &[RangeInclusive<i32>]); 17] = [
    (FUNCTION, &[0..=9]),
    (SETTINGS, &[100..=106]),
    (ENGINE, &[1300..=1301, 1306..=1306]),
    (CONFIGURATION, &[300..=300, 302..=302]),
    (HEURISTIC, &[200..=201, 203..=203]),
    (PLAN, &[400..=401]),
    (6, &[]),
    (7, &[]),
    (8, &[]),
    (9, &[]),
    (FORWARD, &[700..=705]),
    (BACKWARD_DATA, &[706..=711]),
    (BACKWARD_FILTER, &[712..=717]),
    (POINTWISE, &[750..=755]),
    (GRAPH, &[800..=801, 803..=804]),
    (PACK, &[1000..=1001, 1003..=1003]),
    (TENSOR, &[900..=909]),
];

/// How a `cudnnBackendAttributeType_t` is stored.
pub enum Form {
    Byte,
    Word,
    Long,
    Float,
    Double,
    Descriptor,
}

impl Form {
    pub fn of(ty: i32) -> Self {
        match ty {
            2 | 24 => Self::Byte,
            // Handles, 64-bit integers and pointers.
            0 | 3 | 6 => Self::Long,
            4 => Self::Float,
            5 => Self::Double,
            15 => Self::Descriptor,
            _ => Self::Word,
        }
    }
}
