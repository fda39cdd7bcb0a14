//! The shape of a structure's tree. An update keeps it, and only gives it new boxes.

use std::array::from_fn;
use std::ops::Range;

use bytemuck::{Zeroable, pod_read_unaligned};
use glam::Vec3A;
use obvhs::BvhBuildParams;
use obvhs::aabb::Aabb;
use obvhs::bvh2::builder::build_bvh2;
use obvhs::bvh2::node::Bvh2Node;
use obvhs::ploc::PlocBuilder;

use crate::abi::build_flag;
use crate::layout::{MOST_PENDING, Node, ROOT, WIDTH, link};

/// Boxes are cut off here, so that a ray's distances to them are finite.
const FARTHEST: f32 = 1e18;

enum Child {
    /// It comes after its parent.
    Node(usize),
    /// Positions in [`Tree::order`].
    Leaf(Range<usize>),
}

#[derive(Default)]
pub struct Tree {
    nodes: Vec<Vec<Child>>,
    /// The primitives, in the order of their records.
    pub order: Vec<u32>,
}

fn within_reach(Aabb { min, max }: Aabb) -> Aabb {
    let reach = Vec3A::splat(FARTHEST);
    Aabb::new(min.clamp(-reach, reach), max.clamp(-reach, reach))
}

/// Where a child's share of its parent's primitives begins, in a balanced tree.
fn cut(range: &Range<usize>, part: usize) -> usize {
    range.start + range.len() * part / WIDTH
}

/// The builder joins only boxes that are each other's nearest. Among boxes that are equal or grow
/// steadily, that is one pair in each pass, and the time is quadratic. A sample then takes many passes
/// too.
fn would_stall(boxes: &[Aabb], parameters: BvhBuildParams) -> bool {
    const ALWAYS_QUICK: usize = 2048;
    const MOST_PASSES: usize = 128;
    // A prime, so as not to keep step with a mesh's own pattern.
    const STEP: usize = 23;
    if boxes.len() <= ALWAYS_QUICK {
        return false;
    }
    let sample = Vec::from_iter(boxes.iter().copied().step_by(STEP));
    let passes = || {
        let (order, it) = (Vec::from_iter(0..sample.len() as u32), parameters);
        let tree = PlocBuilder::new().build(
            it.ploc_search_distance,
            &sample,
            order,
            it.sort_precision,
            it.search_depth_threshold,
        );
        // Its bound on the depth is the number of passes.
        tree.max_depth
    };
    would_stall(&sample, parameters) || passes() > MOST_PASSES
}

impl Tree {
    /// A node that is not full has only leaves, and at least two of them.
    pub fn most_nodes(primitives: usize) -> usize {
        1 + 2 * primitives / 3
    }

    pub fn build(bounds: &[Aabb], tag: u32, flags: u32) -> Self {
        if bounds.len() <= WIDTH {
            return Self::balanced((0..bounds.len() as u32).collect());
        }
        let usable = |it: &Aabb| if it.valid() { within_reach(*it) } else { Aabb::default() };
        let quality = match flags & (build_flag::PREFER_FAST_TRACE | build_flag::PREFER_FAST_BUILD)
        {
            0 => BvhBuildParams::medium_build(),
            build_flag::PREFER_FAST_TRACE => BvhBuildParams::slow_build(),
            _ => BvhBuildParams::very_fast_build(),
        };
        let parameters = BvhBuildParams {
            max_prims_per_leaf: if tag == 1 { link::MOST_TRIANGLES } else { 1 },
            collapse_traversal_cost: 1.0,
            ..quality
        };
        let boxes = Vec::from_iter(bounds.iter().map(usable));
        if would_stall(&boxes, parameters) {
            return Self::by_medians(&boxes);
        }
        let binary = build_bvh2(&boxes, parameters, &mut Default::default());

        let mut tree = Self { nodes: vec![Vec::new()], order: Vec::new() };
        let (mut pending, mut is_too_deep) = (vec![(0, &binary.nodes[0], 0)], false);
        while let Some((index, top, waiting)) = pending.pop() {
            let children = widen(&binary.nodes, top);
            let waiting = waiting + children.len() - 1;
            is_too_deep |= waiting > MOST_PENDING;
            for child in children {
                let made = if child.is_leaf() {
                    let (first, count) = (child.first_index as usize, child.prim_count as usize);
                    tree.order.extend(&binary.primitive_indices[first..first + count]);
                    Child::Leaf(tree.order.len() - count..tree.order.len())
                } else {
                    pending.push((tree.nodes.len(), child, waiting));
                    tree.nodes.push(Vec::new());
                    Child::Node(tree.nodes.len() - 1)
                };
                tree.nodes[index].push(made);
            }
        }
        if is_too_deep { Self::balanced(tree.order) } else { tree }
    }

    /// A worse tree than the builder's, but it takes n log n steps whatever the boxes are.
    fn by_medians(boxes: &[Aabb]) -> Self {
        fn split(order: &mut [u32], at: usize, boxes: &[Aabb]) {
            let centre = |&it: &u32| boxes[it as usize].center();
            let spread = order.iter().fold(Aabb::empty(), |mut all, it| *all.extend(centre(it)));
            let axis = spread.largest_axis();
            order.select_nth_unstable_by(at, |a, b| centre(a)[axis].total_cmp(&centre(b)[axis]));
        }
        let mut order = Vec::from_iter(0..boxes.len() as u32);
        let mut pending = Vec::from_iter(Some(0..order.len()));
        while let Some(range) = pending.pop() {
            let cuts: [_; WIDTH + 1] = from_fn(|part| cut(&range, part));
            for [start, at, end] in
                [[0, 2, 4], [0, 1, 2], [2, 3, 4]].map(|it| it.map(|it| cuts[it]))
            {
                split(&mut order[start..end], at - start, boxes);
            }
            pending.extend(cuts.windows(2).map(|it| it[0]..it[1]).filter(|it| it.len() > WIDTH));
        }
        Self::balanced(order)
    }

    /// The shallowest tree that has the primitives in this order.
    fn balanced(order: Vec<u32>) -> Self {
        let (mut nodes, mut ranges) = (Vec::new(), Vec::from_iter(Some(0..order.len())));
        while let Some(range) = ranges.get(nodes.len()).cloned() {
            let parts = (0..WIDTH).map(|part| cut(&range, part)..cut(&range, part + 1));
            let parts = parts.filter(|it| !it.is_empty());
            nodes.push(Vec::from_iter(parts.map(|part| match part.len() {
                1 => Child::Leaf(part),
                _ => {
                    ranges.push(part);
                    Child::Node(ranges.len() - 1)
                }
            })));
        }
        Self { nodes, order }
    }

    /// Gives the nodes, and the box of them all.
    pub fn encode(&self, bounds: &[Aabb], tag: u32, record_bytes: usize) -> (Vec<Node>, Aabb) {
        let offset_of = |node: usize| (ROOT as usize + node * size_of::<Node>()) as u32;
        let empty = Node {
            half_sizes: [[f32::NEG_INFINITY; WIDTH]; 3],
            links: [link::NOTHING; WIDTH],
            ..Node::zeroed()
        };
        let (mut nodes, mut boxes) =
            (vec![empty; self.nodes.len()], vec![Aabb::empty(); self.nodes.len()]);
        for (index, children) in self.nodes.iter().enumerate().rev() {
            for (slot, child) in children.iter().enumerate() {
                let (link, around) = match child {
                    Child::Node(node) => (offset_of(*node), boxes[*node]),
                    Child::Leaf(range) => {
                        let offset =
                            offset_of(self.nodes.len()) + (range.start * record_bytes) as u32;
                        let each = self.order[range.clone()].iter().map(|&it| bounds[it as usize]);
                        let around = each
                            .filter(Aabb::valid)
                            .fold(Aabb::empty(), |all, one| all.union(&one));
                        (offset + tag + range.len() as u32 - 1, around)
                    }
                };
                nodes[index].links[slot] = link;
                if around.valid() {
                    let Aabb { min, max } = within_reach(around);
                    boxes[index] = boxes[index].union(&Aabb::new(min, max));
                    // The margin covers those roundings of the ray's test that grow with the coordinates.
                    let margin = min.abs().max(max.abs()).max_element() * 4.0 * f32::EPSILON;
                    for axis in 0..3 {
                        nodes[index].centres[axis][slot] = (min[axis] + max[axis]) / 2.0;
                        nodes[index].half_sizes[axis][slot] =
                            (max[axis] - min[axis]) / 2.0 + margin;
                    }
                }
            }
        }
        (nodes, boxes[0])
    }

    /// Reads back what was encoded. Bytes that are no tree give nothing.
    pub fn decode(nodes: &[u8], order: &[u8], record_bytes: usize) -> Option<Self> {
        let order = Vec::from_iter(order.chunks_exact(4).map(pod_read_unaligned::<u32>));
        let count = nodes.len() / size_of::<Node>();
        let child = |parent: usize, word: u32| {
            let (tag, offset) =
                (word & link::MASK, (word & !link::MASK).checked_sub(ROOT)? as usize);
            if tag == link::NODE {
                let index = offset / size_of::<Node>();
                return (parent < index && index < count).then_some(Child::Node(index));
            }
            let first = offset.checked_sub(nodes.len())? / record_bytes;
            let end = first + if tag <= link::MOST_TRIANGLES { tag as usize } else { 1 };
            (end <= order.len()).then_some(Child::Leaf(first..end))
        };
        let children = |(parent, bytes)| {
            let links = pod_read_unaligned::<Node>(bytes).links.into_iter();
            links.filter(|&it| it != link::NOTHING).map(|it| child(parent, it)).collect()
        };
        let nodes = nodes
            .chunks_exact(size_of::<Node>())
            .enumerate()
            .map(children)
            .collect::<Option<_>>()?;
        let is_whole = count > 0 && order.iter().all(|&it| (it as usize) < order.len());
        is_whole.then_some(Self { nodes, order })
    }
}

/// The descendants of a binary node that become one node's children. The largest is opened first.
fn widen<'a>(nodes: &'a [Bvh2Node], top: &'a Bvh2Node) -> Vec<&'a Bvh2Node> {
    let mut children = vec![top];
    while children.len() < WIDTH {
        let inner = children.iter().enumerate().filter(|(_, it)| !it.is_leaf());
        let largest =
            inner.max_by(|a, b| a.1.aabb().half_area().total_cmp(&b.1.aabb().half_area()));
        let Some((index, _)) = largest else { break };
        let first = children.swap_remove(index).first_index as usize;
        children.extend(&nodes[first..first + 2]);
    }
    children
}
