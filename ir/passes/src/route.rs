//! A chain of applied passes, and the way back through it.

use tribunal_ir::evidence::Evidence;
use tribunal_ir::{Shape, Task};

use crate::{
    CarryError, Link, Obstacle, Pass, Run, WayBack, bound, contract, count, inline, interleave, merge, monitor,
    product, rank, rebase, simplify,
};

pub struct Route {
    /// The original, then each pass's output.
    tasks: Vec<Task>,
    passes: Vec<Pass>,
    ways_back: Vec<Box<dyn WayBack>>,
}

/// Evidence as near to the original task as it can be carried.
pub struct Carried<'r> {
    pub task: &'r Task,
    pub evidence: Evidence,
    /// The passes that lead from the original to `task`, and are trusted unless [`Route::vouch`] checks them.
    pub trusted: &'r [Pass],
}

impl Route {
    /// The task must have passed the validator.
    pub fn apply(task: Task, passes: &[Pass]) -> Result<Route, Obstacle> {
        let mut route = Route { tasks: vec![task], passes: Vec::new(), ways_back: Vec::new() };
        passes.iter().try_for_each(|pass| route.extend(*pass))?;
        Ok(route)
    }

    pub(crate) fn extend(&mut self, pass: Pass) -> Result<(), Obstacle> {
        let input = self.task();
        let shape = Shape::of(&input.model, Some(&input.property));
        if let Some((feature, span)) = pass.effect().bars.iter().find_map(|bar| shape.features.get_key_value(bar)) {
            return Err(Obstacle { reason: format!("the pass `{pass}` does not handle {feature}"), span: *span });
        }
        let (output, way_back) = match pass {
            Pass::Simplify => simplify::apply(input, &shape, simplify::Degree::Plain),
            Pass::Merge => merge::apply(input, &shape),
            Pass::Monitor => monitor::modal::apply(input)?,
            Pass::MonitorPrefix => monitor::prefix::apply(input, &shape)?,
            Pass::MonitorDeadlock => monitor::deadlock::apply(input)?,
            Pass::Rank => rank::apply(input)?,
            Pass::BoundStack(depth) => bound::stack::apply(input, depth)?,
            Pass::BoundThreads(size) => bound::threads::apply(input, size)?,
            Pass::BoundData(bits) => bound::data::apply(input, bits)?,
            Pass::BoundTerms(depth) => bound::terms::apply(input, depth)?,
            Pass::Product => product::apply(input)?,
            Pass::Inline => inline::apply(input)?,
            Pass::Interleave => interleave::apply(input)?,
            Pass::InterleaveFairly => interleave::with_fairness(input)?,
            Pass::BoundSpread(spread) => rebase::apply(input, spread)?,
            Pass::Contract => contract::apply(input)?,
            Pass::Count => count::apply(input)?,
        };
        debug_assert_eq!(tribunal_ir::validate_task(&output), Ok(()), "after the pass `{pass}`");
        self.tasks.push(output);
        self.passes.push(pass);
        self.ways_back.push(way_back);
        Ok(())
    }

    /// Goes back to the original task.
    pub(crate) fn undo(&mut self) {
        self.tasks.truncate(1);
        self.passes.clear();
        self.ways_back.clear();
    }

    pub fn is_bounded(&self) -> bool {
        self.passes.iter().any(|pass| pass.is_bound())
    }

    pub fn original(&self) -> &Task {
        &self.tasks[0]
    }

    /// What the backend sees.
    pub fn task(&self) -> &Task {
        &self.tasks[self.ways_back.len()]
    }

    pub fn into_task(mut self) -> Task {
        self.tasks.swap_remove(self.ways_back.len())
    }

    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    /// The input and the output of the pass at this position.
    pub fn stage(&self, stage: usize) -> (&Task, &Task) {
        (&self.tasks[stage], &self.tasks[stage + 1])
    }

    /// The certificates of the pass at this position, if it gives any.
    pub fn links(&self, stage: usize) -> Option<Vec<Link>> {
        let (input, output) = self.stage(stage);
        self.ways_back[stage].links(input, output)
    }

    /// Runs, and exhaustions that list no states, always reach the original.
    pub fn carry_back(&self, mut evidence: Evidence) -> Result<Carried<'_>, CarryError> {
        if evidence.is_proof() && self.passes.iter().any(|pass| matches!(pass, Pass::BoundTerms(_))) {
            return Err(CarryError::ProvesNothing);
        }
        for (stage, way_back) in self.ways_back.iter().enumerate().rev() {
            let (input, output) = self.stage(stage);
            let carry = |trace, loop_start| way_back.run(input, output, Run { trace, loop_start }).map(Evidence::from);
            evidence = match evidence {
                Evidence::Trace(trace) => carry(trace, None)?,
                Evidence::Lasso { trace, loop_start } => carry(trace, Some(loop_start))?,
                Evidence::Exhaustion { .. } => evidence,
                _ => match way_back.proof(input, output, &evidence)? {
                    Some(proof) => proof,
                    None => return Ok(Carried { task: output, evidence, trusted: &self.passes[..=stage] }),
                },
            };
        }
        Ok(Carried { task: self.original(), evidence, trusted: &[] })
    }
}
