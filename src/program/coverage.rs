//! Coverage that needs no signal from inside the core, so that a board gives it too.

use std::{collections::BTreeMap, hash::BuildHasher, sync::LazyLock};

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{
    isa::{Class, Op},
    profile::Feature,
};

/// A category of coverage points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Area {
    /// A rule of preserved program order that ordered two accesses which raced with another hart.
    OrderingRules,
    /// Which hart's store a load read, with what sizes, and what else shared the line.
    ReadsFrom,
    /// Where an interrupt landed.
    Landings,
    /// A pair of consecutive instructions with the hazard between them, or a single instruction
    /// with the classes of its operands.
    InstructionPairs,
    /// An instruction paired with the trap that it took, or a trap paired with the previous trap.
    TrapPairs,
}

/// One coverage point: its category, and a hash of the key that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Point {
    /// The category of the point.
    area: Area,
    /// The hash of the key that names the point within its category.
    digest: u64,
}

/// How often a coverage point was hit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Hits {
    count: u64,
    /// The feature whose code hit the point first.
    by: Feature,
}

/// The hits of each coverage point that has been reached.
type Points = FxHashMap<Point, Hits>;

/// The coverage points that programs have hit, and the run time that each feature spent on that.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Coverage {
    /// The hits of each coverage point that has been reached.
    #[serde(
        serialize_with = "points_to_rows",
        deserialize_with = "points_from_rows"
    )]
    points: Points,
    /// The estimated run time of each feature's code, in units of one simple instruction.
    pub costs: BTreeMap<Feature, u64>,
}

/// Stores each point as `[area, digest, count, by]`.
fn points_to_rows<S: Serializer>(points: &Points, to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(
        points
            .iter()
            .map(|(p, h)| (p.area, p.digest, h.count, h.by)),
    )
}

/// Reads the points back from rows of `[area, digest, count, by]`.
fn points_from_rows<'a, D: Deserializer<'a>>(from: D) -> Result<Points, D::Error> {
    let point = |(area, digest, count, by)| (Point { area, digest }, Hits { count, by });
    Ok(Vec::deserialize(from)?.into_iter().map(point).collect())
}

impl Coverage {
    /// Counts a hit of the point that `key` names within `area`. Campaigns store a digest of the
    /// key, so a key must never be made from the order of an enum.
    pub fn hit(&mut self, area: Area, key: &[u32], by: Feature) {
        let digest = FxBuildHasher.hash_one(key);
        let hits = self.points.entry(Point { area, digest });
        hits.or_insert(Hits { count: 0, by }).count += 1;
    }

    /// Adds `cost`, in units of one simple instruction, to the estimated run time of `feature`.
    pub fn add_cost(&mut self, feature: Feature, cost: u64) {
        *self.costs.entry(feature).or_default() += cost;
    }

    /// Adds the hits and the costs of `other` to these.
    pub fn add(&mut self, other: &Self) {
        for (&point, hits) in &other.points {
            let own = self.points.entry(point);
            own.or_insert(Hits { count: 0, ..*hits }).count += hits.count;
        }
        for (&feature, &cost) in &other.costs {
            self.add_cost(feature, cost);
        }
    }

    /// The number of distinct points that were hit.
    pub fn points(&self) -> u64 {
        self.points.len() as u64
    }

    /// The number of distinct points that were hit in each category.
    pub fn points_by_area(&self) -> BTreeMap<Area, u64> {
        let mut counts = BTreeMap::new();
        for point in self.points.keys() {
            *counts.entry(point.area).or_default() += 1;
        }
        counts
    }

    /// For each point that was hit just once, the kind of code that hit it.
    pub fn singletons(&self) -> impl Iterator<Item = Feature> {
        let once = self.points.values().filter(|hits| hits.count == 1);
        once.map(|hits| hits.by)
    }

    /// How many of the points in `self` are missing from `known`.
    pub fn count_missing_from(&self, known: &Self) -> usize {
        let points = self.points.keys();
        points.filter(|p| !known.points.contains_key(p)).count()
    }
}

/// The mnemonics whose place in this list is their number in stored coverage. Never edit it.
const NUMBERED_MNEMONICS: &str = "\
    lui auipc jal jalr beq bne blt bge bltu bgeu lb lh lw ld lbu lhu lwu sb sh sw sd addi slti \
    sltiu xori ori andi slli srli srai add sub slt sltu xor or and sll srl sra addiw slliw srliw \
    sraiw addw subw sllw srlw sraw fence.tso fence fence.i ecall ebreak sret wfi mret sfence.vma \
    csrrw csrrs csrrc csrrwi csrrsi csrrci mul mulh mulhsu mulhu div divu rem remu mulw divw \
    divuw remw remuw lr.w sc.w amoswap.w amoadd.w amoxor.w amoand.w amoor.w amomin.w amomax.w \
    amominu.w amomaxu.w lr.d sc.d amoswap.d amoadd.d amoxor.d amoand.d amoor.d amomin.d amomax.d \
    amominu.d amomaxu.d flw fsw fmadd.s fmsub.s fnmsub.s fnmadd.s fadd.s fsub.s fmul.s fdiv.s \
    fsqrt.s fsgnj.s fsgnjn.s fsgnjx.s fmin.s fmax.s fle.s flt.s feq.s fclass.s fcvt.w.s \
    fcvt.wu.s fcvt.l.s fcvt.lu.s fcvt.s.w fcvt.s.wu fcvt.s.l fcvt.s.lu fmv.x.w fmv.w.x fld fsd \
    fmadd.d fmsub.d fnmsub.d fnmadd.d fadd.d fsub.d fmul.d fdiv.d fsqrt.d fsgnj.d fsgnjn.d \
    fsgnjx.d fmin.d fmax.d fle.d flt.d feq.d fclass.d fcvt.w.d fcvt.wu.d fcvt.l.d fcvt.lu.d \
    fcvt.d.w fcvt.d.wu fcvt.d.l fcvt.d.lu fmv.x.d fmv.d.x fcvt.s.d fcvt.d.s";

/// A number for an instruction that no change to the instruction table alters. Campaigns store
/// digests of these. An instruction outside [`NUMBERED_MNEMONICS`] gets a hash of its mnemonic.
pub fn op_id(op: Op) -> u32 {
    /// The stable number of each instruction, indexed by [`Op`].
    static IDS: LazyLock<Vec<u32>> = LazyLock::new(|| {
        let id = |op: &Op| {
            let mut mnemonics = NUMBERED_MNEMONICS.split_whitespace();
            let place = mnemonics.position(|mnemonic| mnemonic == op.mnemonic());
            let hash = || FxBuildHasher.hash_one(op.mnemonic()) as u32 >> 4 | 1 << 28;
            place.map_or_else(hash, |place| place as u32)
        };
        Op::ALL.iter().map(id).collect()
    });
    IDS[op as usize]
}

/// A number that instructions share if they take the same path through a typical pipeline.
pub fn pipeline_path(op: Op) -> u32 {
    let unit = match op.class() {
        Class::MulDiv | Class::Fence | Class::System | Class::Block => return 0x100 + op_id(op),
        Class::Alu => 0,
        Class::Upper => 1,
        Class::Load => 3,
        Class::Store => 4,
        Class::Amo => 5,
        Class::Lr => 6,
        Class::Sc => 7,
        Class::Branch => 8,
        Class::Jump => 9,
        Class::Float => 10,
        Class::Csr => 11,
        Class::Cas => 12,
        Class::Prefetch => 14,
    };
    unit << 4 | op.size() as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn instructions_keep_the_numbers_that_campaigns_have_stored() {
        assert_eq!([Op::Lui, Op::Jal].map(op_id), [0, 2]);
        assert_eq!([Op::Lw, Op::AmoaddD].map(pipeline_path), [0x34, 0x58]);
        let mut ids: Vec<_> = Op::ALL.iter().map(|&op| op_id(op)).collect();
        ids.sort_unstable();
        ids.dedup();
        assert_eq!(ids.len(), Op::ALL.len());
        // The ids 0 to 160 are all present, so every numbered mnemonic still names an instruction.
        assert_eq!(ids[..161], Vec::from_iter(0..161));
    }
}
