//! Bounds terms and names. A name is a small number: that of a constant, or of one of a few above them all. A term
//! is a vector of its symbols, level by level. Whatever does not fit is left out, so it serves only to find violations.
//! A cut that can always be reached makes the bound grow.

use itertools::Itertools;
use tribunal_ir::interpreter::Interpreter;
use tribunal_ir::{Id, Op, RBig, Rewriter, Rule, Sort, Span, Task, TermId, Terms, Value, VarId, Variable};

use super::{Cuts, carry_steps};
use crate::{Applied, CarryError, Obstacle, Run, WayBack, keep_free_bindings};

const MAX_DEPTH: u32 = 5;

struct Coding {
    depth: u32,
    /// A cell holds the position of a name, or counts on from there for a symbol and its arity. `bot` is the first
    /// name, and fills unused cells.
    names: Vec<RBig>,
    symbols: Vec<(Op, usize)>,
}

/// There are `depth` levels of function symbols, or as many as the start has, and `depth + 1` names besides the constants.
pub fn apply(task: &Task, depth: u32) -> Result<Applied, Obstacle> {
    let (old, Task { mut model, mut property }) = (&task.model.terms, task.clone());
    let free = Interpreter::new(&task.model).free_variables();
    let starts = task.model.initial_values.iter().map(|initial| initial.value).collect_vec();
    let inside = |level: &Vec<TermId>| {
        let nodes = level.iter().filter(|term| matches!(old.op(**term), Op::Node(_)));
        Some(nodes.flat_map(|node| old.operands(*node)).copied().unique().collect_vec()).filter(|it| !it.is_empty())
    };
    let depth = depth.max(std::iter::successors(inside(&starts), inside).count() as u32);
    if depth > MAX_DEPTH || free.iter().any(|(_, var)| old.variable(*var).sort == Sort::Term) {
        let reason = format!("terms can be bounded only if they start at given values, and to depth {MAX_DEPTH}");
        return Err(Obstacle { reason, span: property.span });
    }
    let (coding, mut terms) = (Coding::new(old, depth), Terms::default());
    let choices = task.model.rules.values().flat_map(|rule| &rule.choices).collect_vec();
    for (var, variable) in old.variables().iter() {
        let sort = coding.sort(&variable.sort, choices.contains(&&var));
        terms.try_declare(Variable { sort, ..variable.clone() }).expect("the sort is well formed");
    }
    let mut copier = Rewriter::default();
    for term in model.terms_mut().chain(property.terms_mut()) {
        *term = copier.copy(old, &mut terms, *term, |terms, op, operands| coding.operator(old, terms, op, operands));
    }
    (model.terms, model.legend.names) = (terms, Vec::new());
    let mut cuts = Cuts::new(format!("a term goes past the bound of depth {depth}, or a name past the few there are"));
    let cut = cuts.instead_of(&mut model, &Rule::new("", Span::default(), Vec::new()), Terms::TRUE);
    model.rules.push(cut);
    Ok((Task { model, property }, Box::new(coding)))
}

impl Coding {
    fn new(terms: &Terms, depth: u32) -> Coding {
        let written = terms.ids().filter_map(|term| match terms.as_const(term)? {
            Value::Real(name) | Value::Leaf(name) => Some(name.clone()),
            _ => None,
        });
        let mut names = written.chain([RBig::ZERO]).sorted().dedup().collect_vec();
        (0..=depth).for_each(|_| names.push(&names[names.len() - 1] + RBig::ONE));
        let nodes = terms.ids().filter(|term| matches!(terms.op(*term), Op::Node(_)));
        let symbols = nodes.map(|node| (terms.op(node).clone(), terms.operands(node).len())).unique().collect();
        Coding { depth, names, symbols }
    }

    fn cells(&self) -> usize {
        (2 << self.depth) - 1
    }

    /// Stands at the root of a term that is too deep. No variable can hold it.
    fn excess(&self) -> usize {
        self.names.len() + self.symbols.len()
    }

    /// Of all terms, a step chooses only among the names.
    fn sort(&self, sort: &Sort, is_choice: bool) -> Sort {
        let below = |end: usize| Sort::Range { lo: 0, hi: end as i64 - 1 };
        match sort {
            Sort::Term if !is_choice => Sort::vector(self.cells() as u32, below(self.excess())),
            Sort::Term | Sort::Name => below(self.names.len()),
            Sort::Vector { len, element } => Sort::vector(*len, self.sort(element, is_choice)),
            _ => sort.clone(),
        }
    }

    fn cell(&self, terms: &mut Terms, tree: TermId, position: usize) -> TermId {
        let index = terms.int(position);
        terms.select(tree, index)
    }

    fn tree(&self, terms: &mut Terms, cells: impl IntoIterator<Item = TermId>) -> TermId {
        let blank = terms.int(0);
        terms.apply(Op::Vector, &cells.into_iter().pad_using(self.cells(), |_| blank).collect_vec())
    }

    fn operator(&self, old: &Terms, terms: &mut Terms, op: &Op, operands: &[TermId]) -> Option<TermId> {
        // Where level `n` of an argument starts, in its own cells and in those of a node above it.
        let levels = (0..self.depth).map(|level| ((1 << level) - 1, (2 << level) - 1, 1usize << level));
        Some(match (op, operands) {
            (Op::Const(Value::Real(name)), _) => terms.int(self.names.partition_point(|other| other < name)),
            (Op::Const(Value::Leaf(name)), _) => {
                let name = self.operator(old, terms, &Op::Const(Value::Real(name.clone())), &[])?;
                self.tree(terms, [name])
            }
            (Op::Const(Value::Node(node)), _) => {
                let parts = node.1.iter().map(|part| self.operator(old, terms, &Op::Const(part.clone()), &[]));
                let parts = parts.collect::<Option<Vec<_>>>()?;
                self.operator(old, terms, &Op::Node(node.0.clone()), &parts)?
            }
            (&Op::Var(scope, var), _) if old.variable(var).sort == Sort::Term => {
                let value = terms.read(scope, var);
                if *terms.sort(value) == Sort::Int { self.tree(terms, [value]) } else { value }
            }
            (Op::Leaf, &[name]) => self.tree(terms, [name]),
            (Op::NameOf, &[tree]) => {
                let (root, end, bot) = (self.cell(terms, tree, 0), terms.int(self.names.len()), terms.int(0));
                let is_leaf = terms.less(root, end);
                terms.ite(is_leaf, root, bot)
            }
            (Op::First | Op::Second, &[tree]) => {
                let side = usize::from(*op == Op::Second);
                let places = levels.flat_map(|(_, start, width)| start + side * width..start + (side + 1) * width);
                let cells = places.map(|position| self.cell(terms, tree, position)).collect_vec();
                self.tree(terms, cells)
            }
            (Op::Node(_), _) => {
                let blank = self.tree(terms, []);
                let sides = [operands[0], operands.get(1).copied().unwrap_or(blank)];
                let (end, excess) = (terms.int(self.names.len()), terms.int(self.excess()));
                let (mut cells, mut fits) = (Vec::new(), Vec::new());
                for ((start, _, width), side) in levels.cartesian_product(sides) {
                    for position in start..start + width {
                        let cell = self.cell(terms, side, position);
                        fits.push(terms.less(cell, if 2 * start + 1 == self.cells() / 2 { end } else { excess }));
                        cells.push(cell);
                    }
                }
                let symbol = self.symbols.iter().position(|it| (&it.0, it.1) == (op, operands.len()));
                let (symbol, fits) =
                    (terms.int(self.names.len() + symbol.unwrap_or(self.symbols.len())), terms.and(fits));
                cells.insert(0, terms.ite(fits, symbol, excess));
                self.tree(terms, cells)
            }
            _ => return None,
        })
    }
}

impl WayBack for Coding {
    fn run(&self, input: &Task, _: &Task, mut run: Run) -> Result<Run, CarryError> {
        let model = &input.model;
        let restore = |var: &VarId, value: &mut Value| {
            let name = value.as_int().and_then(|number| self.names.get(usize::try_from(number).ok()?));
            match (model.terms.variables().get(*var).map(|it| &it.sort), name) {
                (Some(Sort::Name), Some(name)) => *value = Value::Real(name.clone()),
                (Some(Sort::Term), Some(name)) => *value = Value::Leaf(name.clone()),
                _ => {}
            }
        };
        keep_free_bindings(&mut run.trace, model);
        run.trace.start.iter_mut().for_each(|binding| restore(&binding.var, &mut binding.value));
        carry_steps(run, |mut step| {
            let Some(rule) = model.rules.get(step.rule) else { return Ok(None) };
            rule.choices.iter().zip(&mut step.choices).for_each(|(var, value)| restore(var, value));
            // The thread that waits for the cut came before those that are spawned.
            let spawned = step.threads.iter_mut().filter(|thread| thread.index() > model.threads.len());
            spawned.for_each(|thread| *thread = Id::new(thread.index() - 1));
            Ok(Some(step))
        })
    }
}
