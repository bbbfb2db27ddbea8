//! Charts of times, as inline SVG.

use maud::{Markup, html};

use crate::report::text;

/// Times are measured to the millisecond.
const SHORTEST: f64 = 0.001;

/// A logarithmic axis of seconds between two powers of ten.
struct Axis {
    low: i32,
    high: i32,
    length: f64,
}

impl Axis {
    fn over(times: impl Iterator<Item = f64> + Clone, length: f64) -> Axis {
        let exponents = times.map(|time| time.clamp(SHORTEST, 1e9).log10());
        let low = (exponents.clone().reduce(f64::min).unwrap_or(0.0).ceil() as i32 - 1).max(-3);
        let high = exponents.reduce(f64::max).unwrap_or(0.0).ceil() as i32;
        Axis { low, high: high.max(low + 1), length }
    }

    fn at(&self, time: f64) -> f64 {
        let share = (time.max(SHORTEST).log10() - f64::from(self.low)) / f64::from(self.high - self.low);
        (share * self.length).round()
    }

    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        (self.low..=self.high).map(|exponent| {
            let label = match exponent {
                ..0 => format!("{} ms", 10u64.pow((exponent + 3) as u32)),
                _ => format!("{} s", 10u64.pow(exponent as u32)),
            };
            (self.at(10f64.powi(exponent)), label)
        })
    }
}

/// `width` and `height` are those of the plot, whose top left corner is the origin. The margins hold its labels.
fn figure(title: &str, [width, height]: [f64; 2], [left, right]: [f64; 2], content: Markup) -> Markup {
    let (width, height) = (left + width + right, height + 66.0);
    html! {
        svg.chart role="img" aria-label=(title) width=(width) viewBox={ (-left) " -22 " (width) " " (height) } { (content) }
    }
}

fn upright_grid(ticks: impl Iterator<Item = (f64, String)>, height: f64) -> Markup {
    html! { @for (x, label) in ticks {
        path.grid d={ "M" (x) " 0V" (height) } {}
        text.quiet x=(x) y=(height + 16.0) text-anchor="middle" { (label) }
    } }
}

pub struct Bar {
    pub label: String,
    pub status: String,
    pub seconds: f64,
    pub check_seconds: f64,
}

/// Groups of bars, each under its heading.
pub fn bars(groups: &[(&str, Vec<Bar>)]) -> Markup {
    const ROW: f64 = 22.0;
    let axis = Axis::over(groups.iter().flat_map(|(_, bars)| bars).map(|bar| bar.seconds), 560.0);
    let rows = groups.iter().flat_map(|(heading, bars)| [Err(heading)].into_iter().chain(bars.iter().map(Ok)));
    let height = rows.clone().count() as f64 * ROW;
    let content = html! {
        (upright_grid(axis.ticks(), height))
        @for (index, row) in rows.enumerate() { g transform={ "translate(0 " (index as f64 * ROW) ")" } {
            @match row {
                Err(heading) => text.heading x="-180" y="15" { (text::clipped(heading.to_string(), 80)) },
                Ok(bar) => {
                    @let length = axis.at(bar.seconds).max(2.0);
                    text x="-8" y="15" text-anchor="end" { (text::clipped(bar.label.clone(), 24)) }
                    rect.bar data-status=(bar.status) y="3" width=(length) height="16" rx="2" {
                        title { (format!("{:.3} s, of which {:.3} s in the kernel", bar.seconds, bar.check_seconds)) }
                    }
                    text x=(length + 6.0) y="15" { (format!("{:.3} s, {}", bar.seconds, bar.status)) }
                }
            }
        } }
    };
    figure("The time of each run", [axis.length, height], [184.0, 170.0], content)
}
