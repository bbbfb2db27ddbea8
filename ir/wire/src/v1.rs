//! The layout of version 1. bincode numbers variants and fields by position, so a struct here
//! never changes and an enum grows only at its end.
//!
//! A field that a model's type gains goes after `without`: it is not sent, and comes back as its
//! default. Until it is listed, this crate does not compile.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tribunal_core::*;
use tribunal_logic::solver::{Answer, SolverError};
use tribunal_program::cover::*;
use tribunal_program::evidence::*;
use tribunal_program::narration::*;
use tribunal_program::{Program, System, validate_program};

use crate::{Decode, Encode};

macro_rules! layout {
    ($($kind:ident $name:ident $body:tt $(without $later:tt)? $(valid by $validator:ident)?;)*) => {$(
        const _: () = {
            type Remote = $name;
            layout!(@own $kind $body $($later)?);

            impl Encode for $name {
                fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                    Own::serialize(self, serializer)
                }
            }

            impl Decode for $name {
                fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                    Own::deserialize(deserializer)
                }

                $(fn check(&self) -> Result<(), String> {
                    $validator(self).map_err(|errors| errors[0].to_string())
                })?
            }
        };
    )*};
    (@own struct { $($field:ident: $of:ty),* } $({ $($later:ident: $later_of:ty),* })?) => {
        #[derive(Serialize, Deserialize)]
        #[serde(remote = "Remote")]
        struct Own {
            $(#[serde(serialize_with = "Encode::write", deserialize_with = "Decode::read")] $field: $of,)*
            $($(#[serde(skip)] $later: $later_of,)*)?
        }
    };
    (@own enum { $($variant:ident $(($($part:ty),*))? $({ $($field:ident: $of:ty),* })?),* }) => {
        #[derive(Serialize, Deserialize)]
        #[serde(remote = "Remote")]
        enum Own {$(
            $variant
            $(($(#[serde(serialize_with = "Encode::write", deserialize_with = "Decode::read")] $part),*))?
            $({ $(#[serde(serialize_with = "Encode::write", deserialize_with = "Decode::read")] $field: $of),* })?,
        )*}
    };
}

layout! {
    struct Variable { name: String, sort: Sort, signed: bool };
    enum Scope { Shared, Mover(u32), Thread(ThreadId), Entry };
    enum Op {
        Const(Value), Var(Scope, VarId), At(ThreadId, LocationId), Not, And, Or, Ite, Eq,
        Lt, Le, Neg, Add, Sub, Mul, Div, Mod, Quot, Rem,
        BvNot, BvNeg, BvAnd, BvOr, BvXor, BvAdd, BvSub, BvMul, BvUdiv, BvUrem, BvSdiv, BvSrem,
        BvShl, BvLshr, BvAshr, BvUlt, BvUle, BvSlt, BvSle, Concat, Extract { high: u32, low: u32 },
        ZeroExtend(u32), SignExtend(u32), IntToBv(u32), UnsignedToInt, SignedToInt,
        Select, Store, Vector, Fill(Sort), ForallIn(VarId), Forall(VarId),
        Leaf, NameOf, Node(Arc<str>), First, Second
    };

    struct Span { file: u32, line: u32, column: u32 };
    struct Model {
        files: Vec<String>, terms: Terms, globals: Vec<VarId>, components: Table<ComponentId, Component>,
        procedures: Table<ProcedureId, Procedure>, locations: Table<LocationId, Location>,
        threads: Table<ThreadId, Thread>, rules: Table<RuleId, Rule>, initial_values: Vec<Assignment>,
        initial_constraint: TermId, declarations: Vec<(VarId, Span)>, legend: Legend
    } valid by validate;
    struct Legend { names: Vec<(String, Value)>, hidden: Vec<VarId> };
    struct Component { name: String, open: bool };
    struct Procedure {
        name: String, component: Option<ComponentId>, locals: Vec<VarId>, parameter_count: u32, results: Vec<VarId>,
        entry: LocationId, span: Span, contracts: Vec<Contract>
    };
    struct Contract { name: String, requires: TermId, ensures: Vec<TermId> };
    struct Location { name: String, procedure: ProcedureId, kind: LocationKind, hints: Hints, span: Span };
    enum LocationKind { Normal, End, Cut(String), Waiting(CallSite) };
    struct CallSite { callee: ProcedureId, receivers: Vec<VarId>, resume: LocationId, handler: Option<LocationId> };
    struct Hints { invariants: Vec<TermId>, measure: Option<TermId> };
    struct Thread { name: String, procedure: ProcedureId };
    struct Rule {
        label: String, span: Span, movers: Vec<Mover>, choices: Vec<VarId>, guard: TermId,
        assignments: Vec<Assignment>, spawns: Vec<Spawn>
    };
    struct Mover { at: LocationId, action: Action };
    enum Action {
        Goto(LocationId), Call { site: LocationId, arguments: Vec<TermId> },
        Return { results: Vec<TermId>, exceptional: bool }, Exit
    };
    struct Assignment { scope: Scope, var: VarId, value: TermId };
    struct Spawn { procedure: ProcedureId, arguments: Vec<TermId> };

    struct Program { systems: Vec<System> } valid by validate_program;
    struct System { model: Model, properties: Vec<Property> }
        without { assumptions: Vec<Fact>, stops: Vec<String>, narration: Narration };
    struct Task { model: Model, property: Property } valid by validate_task;
    struct Property { name: String, span: Span, claim: Claim, subjects: Vec<Vec<Pattern>>, notes: Vec<String> };
    enum Claim {
        Unreachable(Vec<Pattern>), DeadlockFree, Ltl { formula: Ltl, fair: bool }, Never(Buchi), Modal(Modal),
        Delta { goal: Vec<Fact>, lemmas: Vec<Fact> }, Fair { formula: Ltl, constraints: Vec<Fairness> },
        Terminates(Vec<LocationId>)
    };
    struct Fairness { strong: bool, threads: Whose, rules: Vec<RuleId> };
    enum Whose { Any, Each, Only(ThreadId) };
    struct Pattern { threads: Vec<LocationId>, constraint: TermId };
    struct Fact { name: String, span: Span, term: TermId };
    struct Ltl { nodes: Vec<LtlNode> };
    enum LtlNode {
        Atom(TermId), Not(usize), And(usize, usize), Or(usize, usize), Next(usize), Always(usize), Eventually(usize),
        Until(usize, usize), WeakUntil(usize, usize), Release(usize, usize)
    };
    struct Buchi { states: Vec<BuchiState>, initial: usize, edges: Vec<BuchiEdge> };
    struct BuchiState { name: String, accepting: bool };
    struct BuchiEdge { from: usize, guard: TermId, to: usize };
    struct Modal {
        groups: Vec<Vec<LocationId>>, nodes: Vec<ModalNode>, assumed: Vec<usize>, abbreviations: Vec<Abbreviation>
    };
    enum ModalNode {
        Atom(TermId), And(Vec<usize>), Implies(TermId, usize), Box { events: Vec<Event>, reach: Reach, next: usize }
    };
    enum Reach { Free, Inside, Open, Over };
    struct Event { kind: EventKind, from: Option<usize>, to: Option<usize> };
    enum EventKind { Any, Internal, Call, Return { exceptional: Option<bool>, result: Option<Value> } };
    struct Abbreviation { node: usize, symbol: String, meaning: String };

    enum Evidence {
        Trace(Trace), Lasso { trace: Trace, loop_start: usize }, Exhaustion { states: u64 }, Invariant(Invariant),
        Cover(Cover), Sequents(SequentProof), DeltaProof(DeltaProof), States(Box<StateSet>), Ranking(Box<Ranking>),
        Recurrence(Box<Recurrence>)
    };
    struct Ranking { terms: Terms, heads: Vec<Head>, invariant: Invariant };
    struct Head { at: LocationId, measures: Vec<TermId>, slack: u32 };
    struct Recurrence { trace: Trace, loop_start: usize, terms: Terms, set: TermId };
    struct StateSet {
        fields: Vec<Field>, words: usize, rows: Words, sections: Vec<Section>, heights: Vec<Vec<u32>>,
        swaps: Vec<Vec<Exchange>>, modes: Vec<Vec<u32>>, ranks: Words, tails: Vec<Vec<u32>>
    };
    struct Field { word: usize, shift: u32, mask: u64, least: i64, turn: u64, circle: u64 };
    struct Section { states: usize, stubborn: Option<Stubborn> };
    struct Stubborn { taken: Vec<usize>, barred: Vec<(usize, usize)> };
    struct Exchange { cells: (usize, usize), values: (i64, i64) };
    struct Trace { start: Vec<Binding>, steps: Vec<Step> };
    struct Binding { scope: Scope, var: VarId, value: Value };
    struct Step { rule: RuleId, threads: Vec<ThreadId>, choices: Vec<Value> };
    struct Invariant { terms: Terms, locations: Vec<(LocationId, TermId)>, summaries: Vec<Summary> };
    struct Summary { procedure: ProcedureId, requires: TermId, returns: Option<TermId>, throws: Option<TermId> };
    struct Cover { elements: Elements, facts: Facts };
    enum Elements {
        Regions(Vec<Region>), Configurations { terms: Terms, patterns: Vec<Pattern> },
        Indexed { terms: Terms, patterns: Vec<Pattern>, supports: Vec<Supports>, tallies: Vec<Tally> }
    };
    struct Tally { global: VarId, start: i64, weights: Vec<(LocationId, i64)> };
    struct Bounds { counter: u32, least: i64, most: i64 };
    struct Facts { empty: Vec<u32>, traps: Vec<Vec<u32>>, ceilings: Vec<Ceiling> };
    struct Ceiling { weights: Vec<(u32, u32)>, traps: Vec<(u32, u32)> };
    struct SequentProof { stores: Vec<Vec<Value>>, sides: Vec<Sides>, lemmas: Vec<Vec<Sequent>> };
    struct Sequent { location: LocationId, globals: u32, locals: u32, sides: u32 };
    struct Sides { assumed: Vec<Duty>, goal: Option<Duty>, depth: u32 };
    struct Duty { node: u32, scope: u32 };
    struct DeltaProof { terms: Terms, lemmas: Vec<usize>, derivations: Vec<Derivation> };
    struct Derivation { contract: Option<(ProcedureId, usize)>, inferences: Vec<Inference> };
    enum Inference {
        Apply { state: usize, rules: Vec<RuleId> }, Close { state: usize }, Join { left: usize, right: usize },
        Induct { state: usize, induction: Induction }, Recur { state: usize, head: usize },
        Reuse { state: usize, derivation: usize }
    };
    struct Induction {
        at: LocationId, changed: Vec<VarId>, anchors: Vec<Anchor>, invariants: Vec<TermId>, measure: Option<TermId>
    };
    struct Anchor { name: VarId, place: VarId };

    enum Answer { Sat, Unsat, Unknown(String) };
}

// These go only from the engine to its own workers, and so may change.
layout! {
    struct Narration {
        formats: Table<FormatId, Format>, views: Vec<View>, remarks: Vec<Remark>, quotes: Vec<Quote>
    };
    enum Format {
        Plain, Signed, Named(Vec<(i64, String)>), Record { name: String, fields: Vec<(String, FormatId)> },
        Array { element: FormatId, labels: Vec<String> }, Set { element: FormatId, sorts: Vec<Sort> },
        Queue(FormatId), Bag(FormatId), Packed(FormatId)
    };
    struct View { name: String, format: FormatId, vars: Vec<VarId> };
    struct Remark { rule: RuleId, kind: RemarkKind, when: TermId, subject: Vec<Piece>, value: Vec<Piece> };
    enum RemarkKind { Action(Span), Choice, Send, Receive, Actor };
    struct Quote { whole: TermId, part: TermId, text: Vec<Piece> };
    enum Piece { Text(String), Value(FormatId, Vec<TermId>) };
}

/// As one string of bytes, which is copied and not taken apart.
impl Encode for Words {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl Decode for Words {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_bytes::deserialize(deserializer).map(|bytes: Vec<u8>| Words(bytes.into()))
    }
}

impl Encode for Arc<str> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

impl Decode for Arc<str> {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::read(deserializer).map(Arc::from)
    }
}

impl Encode for SolverError {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.write(serializer)
    }
}

impl Decode for SolverError {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::read(deserializer).map(SolverError)
    }
}

macro_rules! ids {
    ($($name:ident)*) => {$(
        impl Encode for $name {
            fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_u32(self.index() as u32)
            }
        }

        impl Decode for $name {
            fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                u32::deserialize(deserializer).map(|index| Id::new(index as usize))
            }
        }
    )*};
}

ids!(TermId VarId LocationId ProcedureId RuleId ThreadId ComponentId FormatId);

impl<I: Id, T: Encode> Encode for Table<I, T> {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.values().as_slice().write(serializer)
    }
}

impl<I, T: Decode> Decode for Table<I, T> {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Vec::read(deserializer).map(Table::from)
    }
}

impl Encode for Terms {
    fn write<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let nodes = Vec::from_iter(self.ids().map(|term| (self.op(term), self.operands(term))));
        (self.variables(), nodes).write(serializer)
    }
}

/// Builds the arena again, so that a damaged payload cannot break its invariants.
impl Decode for Terms {
    fn read<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Terms, D::Error> {
        let (variables, nodes) = <(Vec<Variable>, Vec<(Op, Vec<TermId>)>)>::read(deserializer)?;
        let mut terms = Terms::default();
        for variable in variables {
            terms.try_declare(variable).map_err(de::Error::custom)?;
        }
        for (index, (op, operands)) in nodes.into_iter().enumerate() {
            if terms.intern(op, &operands).map_err(de::Error::custom)?.index() != index {
                return Err(de::Error::custom(format!("term {index} is out of place")));
            }
        }
        Ok(terms)
    }
}
