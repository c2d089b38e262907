//! Durations, as our users and as Go programs write them.

use time::Duration;

/// A whole number and a unit, like `30d`: the one form for the spec and for flags. A year is 365 days. There is no
/// `m`, which could mean minutes or months. The result may reach past any date, so add it with care.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    const DAY: i64 = 86_400;
    let units = [('s', 1), ('h', 3600), ('d', DAY), ('w', 7 * DAY), ('y', 365 * DAY)];
    let lowered = text.trim().to_ascii_lowercase();
    (units.iter().find_map(|&(unit, seconds)| Some((lowered.strip_suffix(unit)?.trim_end(), seconds))))
        .and_then(|(count, seconds)| Some(i64::from(count.parse::<u32>().ok()?) * seconds))
        .map(Duration::seconds)
        .ok_or_else(|| format!("{text:?} is not a duration like 90s, 12h, 30d, 8w or 1y"))
}

/// What etcd and Kubernetes take, as Go's `time.ParseDuration` reads it.
pub fn go_seconds(text: &str) -> Option<f64> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    let mut seconds = 0.0;
    if rest == "0" {
        return Some(seconds);
    }
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).unwrap_or(rest.len()));
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        seconds += number.parse::<f64>().ok()? * unit;
        if tail.is_empty() {
            return Some(if text.starts_with('-') { -seconds } else { seconds });
        }
        rest = tail;
    }
}

/// Roughly, in the largest unit that counts two or more.
pub fn in_words(seconds: i64) -> String {
    let units = [(86_400, "days"), (3600, "hours"), (60, "minutes")];
    let (length, unit) = units.into_iter().find(|(length, _)| seconds >= 2 * length).unwrap_or((1, "s"));
    format!("{} {unit}", seconds.max(0) / length)
}
