//! The markings from which a transition leads into a region.

use tribunal_ir::view::{Bounds, MAX_CONSTANT, Region, Transition, UNBOUNDED};
use tribunal_plugin::Unknown;

/// The most regions in one pre-image.
const MAX_REGIONS: usize = 1 << 16;

/// Regions whose union is exactly the pre-image.
pub fn preimage(region: &[Bounds], transition: &Transition) -> Result<Vec<Region>, Unknown> {
    let mut before = Vec::with_capacity(region.len() + transition.guard.len());
    before.extend(&transition.guard);
    let mut sums = Vec::new();
    for &Bounds { counter, least, most } in region {
        let unchanged = [(counter, 1)];
        let update = transition.update(counter);
        let constant = update.map_or(0, |sum| sum.constant);
        let (least, most) = (least - constant, minus(most, constant));
        match update.map_or(&unchanged[..], |sum| &sum.summands) {
            &[(counter, 1)] if restrict(&mut before, Bounds { counter, least, most }) => {}
            [(_, 1)] => return Ok(Vec::new()),
            _ => sums.extend(update.map(|sum| (&sum.summands[..], least, most))),
        }
    }
    sums.extend(transition.sums.iter().map(|sum| (&sum.summands[..], -sum.constant, UNBOUNDED)));
    let mut regions = vec![before];
    for (summands, least, most) in sums.into_iter().rev() {
        regions = distribute(regions, summands, least, most)?;
    }
    let is_large =
        |bounds: &Bounds| bounds.least > MAX_CONSTANT || (MAX_CONSTANT + 1..UNBOUNDED).contains(&bounds.most);
    if regions.iter().flatten().any(is_large) {
        return Err(Unknown::gave_up(format!("a counter's bound exceeds {MAX_CONSTANT}")));
    }
    Ok(regions)
}

/// The parts of the regions in which the sum is from `least` to `most`.
fn distribute(regions: Vec<Region>, summands: &[(u32, i64)], least: i64, most: i64) -> Result<Vec<Region>, Unknown> {
    let mut parts: Vec<(Region, i64)> = regions.into_iter().map(|region| (region, 0)).collect();
    let Some((&(last, last_factor), others)) = summands.split_last() else {
        return Ok(parts.into_iter().map(|part| part.0).filter(|_| least <= 0 && 0 <= most).collect());
    };
    let enough = |taken: i64, factor: i64| -(taken - least).div_euclid(factor);
    let allowed = |taken: i64, factor: i64| if most == UNBOUNDED { most } else { (most - taken).div_euclid(factor) };
    for &(counter, factor) in others {
        for (region, taken) in std::mem::take(&mut parts) {
            let known = Bounds::of(counter, &region);
            let top = if most == UNBOUNDED { enough(taken, factor).max(known.least) } else { allowed(taken, factor) };
            for value in known.least..=top.min(known.most) {
                let mut part = region.clone();
                restrict(
                    &mut part,
                    Bounds { counter, least: value, most: if most == UNBOUNDED { most } else { value } },
                );
                parts.push((part, taken + value * factor));
                if parts.len() > MAX_REGIONS {
                    return Err(Unknown::gave_up("a sum of counters can be made up in too many ways"));
                }
            }
        }
    }
    let finish = |(mut region, taken): (Region, i64)| {
        let bounds = Bounds { counter: last, least: enough(taken, last_factor), most: allowed(taken, last_factor) };
        restrict(&mut region, bounds).then_some(region)
    };
    Ok(parts.into_iter().filter_map(finish).collect())
}

fn minus(most: i64, amount: i64) -> i64 {
    if most == UNBOUNDED { most } else { most - amount }
}

/// Whether any marking is left.
fn restrict(region: &mut Region, bounds: Bounds) -> bool {
    let known = Bounds::of(bounds.counter, region);
    let both = Bounds { least: known.least.max(bounds.least), most: known.most.min(bounds.most), ..bounds };
    match region.binary_search_by_key(&bounds.counter, |known| known.counter) {
        Ok(position) => region[position] = both,
        Err(position) if both != known => region.insert(position, both),
        Err(_) => {}
    }
    both.least <= both.most
}
