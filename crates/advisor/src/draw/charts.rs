//! Heat maps and bars. Only shapes are in SVG, which stretches; their labels are HTML, which does not.

use maud::{Markup, html};

use crate::cluster::Writes;
use crate::heat::{HeatMap, Shade};
use crate::words::percent;

fn class(shade: Shade) -> &'static str {
    match shade {
        Shade::None => "none",
        Shade::Few => "few",
        Shade::Even => "even",
        Shade::More => "more",
        Shade::Busy => "busy",
        Shade::Hot => "hot",
    }
}

/// What the colours of a heat map mean.
pub fn legend() -> Markup {
    let meanings = [
        (Shade::None, "none"),
        (Shade::Few, "little"),
        (Shade::Even, "an even share"),
        (Shade::More, "a bit more"),
        (Shade::Busy, "busy"),
        (Shade::Hot, "hot: over twice a server's share"),
    ];
    html! { p.legend { @for (shade, meaning) in meanings { span { i.(class(shade)) {} (meaning) } } } }
}

/// Key ranges downwards, and time to the right. `traffic` is what it counts, such as `Writes`.
pub fn heat_map(map: &HeatMap, traffic: &str) -> Markup {
    let columns = map.shares.first().map_or(0, Vec::len);
    html! {
        figure.heat {
            ol {
                @for (label, band) in map.labels.iter().zip(&map.shares) {
                    @let is_hot = band.last().is_some_and(|share| map.shade(*share) == Shade::Hot);
                    li.bad[is_hot] title=(label) { (label) }
                }
            }
            div.plot {
                svg viewBox={ "0 0 " (columns) " " (map.shares.len()) } preserveAspectRatio="none"
                    role="img" aria-label={ (traffic) " by key range and time" } {
                    @for (y, band) in map.shares.iter().enumerate() {
                        @for (x, share) in band.iter().enumerate().filter(|(_, share)| **share > 0.0) {
                            rect.(class(map.shade(*share))) x=(x) y=(y) width="1" height="0.92" {
                                title { (percent(*share)) }
                            }
                        }
                    }
                }
            }
            figcaption { span { (map.times.0) } span { (map.times.1) } }
        }
    }
}

/// A bar for each server's writes at the worst time, and a line at a fair share.
pub(crate) fn server_load(writes: &Writes) -> Markup {
    let servers = writes.busiest.len();
    let fair = 1.0 / servers as f64;
    let top = writes.peak().max(2.5);
    html! {
        figure.load {
            figcaption {
                strong { (format!("{:.1}×", writes.peak())) }
                "its share, on the busiest server"
            }
            div.plot {
                svg viewBox={ "0 0 " (servers) " 1" } preserveAspectRatio="none"
                    role="img" aria-label="Writes by server at the worst time" {
                    @for (server, share) in writes.busiest.iter().enumerate() {
                        @let height = (share / fair / top).max(0.03);
                        rect.(class(Shade::of(share.max(f64::EPSILON), fair, fair))) x=(server)
                            y=(format!("{:.3}", 1.0 - height)) width="0.86" height=(format!("{height:.3}")) {
                            title { "Server " (server + 1) ": " (percent(*share)) }
                        }
                    }
                    path.fair d=(format!("M0 {:.3}h{servers}", 1.0 - 1.0 / top)) {}
                }
            }
            span.caption { (servers) " servers at the worst time; dashes: a fair share" }
        }
    }
}
