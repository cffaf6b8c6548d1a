//! Draws a job's graph beside its steps, as lanes that fork and join.

/// Past this many lanes, a drawing is harder to read than a list.
const MOST_LANES: usize = 12;

/// One gutter for each step, given the steps that each comes after. `None` if the graph cannot be drawn from top to
/// bottom in a few lanes.
pub(super) fn gutters(after: &[Vec<usize>]) -> Option<Vec<String>> {
    if after.iter().enumerate().any(|(step, earlier)| earlier.iter().any(|&other| other >= step)) {
        return None;
    }
    // Each lane leads to the step that it holds.
    let (mut lanes, mut rows): (Vec<Option<usize>>, Vec<String>) = (Vec::new(), Vec::new());
    for step in 0..after.len() {
        let before = lanes.clone();
        let take_lane = |lanes: &mut Vec<Option<usize>>, avoid: &[Option<usize>]| {
            let free =
                (0..lanes.len()).find(|&lane| lanes[lane].is_none() && avoid.get(lane).copied().flatten().is_none());
            free.unwrap_or_else(|| {
                lanes.push(None);
                lanes.len() - 1
            })
        };
        let own = before.iter().position(|&lane| lane == Some(step)).unwrap_or_else(|| take_lane(&mut lanes, &before));
        lanes.iter_mut().filter(|lane| **lane == Some(step)).for_each(|lane| *lane = None);
        let mut forks = Vec::new();
        for next in (step + 1..after.len()).filter(|&next| after[next].contains(&step)) {
            let lane = if lanes[own].is_none() { own } else { take_lane(&mut lanes, &before) };
            lanes[lane] = Some(next);
            forks.push(lane);
        }
        let joins = |lane: usize| before.get(lane) == Some(&Some(step));
        let touched: Vec<usize> =
            (0..lanes.len()).filter(|&lane| lane == own || joins(lane) || forks.contains(&lane)).collect();
        let (left, right) = (touched[0], touched[touched.len() - 1]);
        let cell = |lane: usize| {
            let mark = match (lane == right, lane == left) {
                _ if lane == own => '●',
                (true, _) if joins(lane) => '╯',
                _ if joins(lane) => '┴',
                (true, _) if forks.contains(&lane) => '╮',
                (_, true) if forks.contains(&lane) => '╭',
                _ if forks.contains(&lane) => '┬',
                _ if lanes[lane].is_some() => '│',
                _ if (left..right).contains(&lane) => '─',
                _ => ' ',
            };
            [mark, if (left..right).contains(&lane) { '─' } else { ' ' }]
        };
        rows.push((0..lanes.len()).flat_map(cell).collect());
        if lanes.len() > MOST_LANES {
            return None;
        }
    }
    Some(rows.into_iter().map(|row| format!("{row:<0$}", lanes.len() * 2)).collect())
}

#[cfg(test)]
mod tests {
    #[test]
    fn branches_fork_and_join() {
        let drawn = super::gutters(&[vec![], vec![0], vec![0], vec![1, 2], vec![]]).unwrap();
        assert_eq!(drawn, ["●─╮ ", "● │ ", "│ ● ", "●─╯ ", "●   "]);
        assert_eq!(super::gutters(&[vec![1], vec![]]), None);
    }
}
