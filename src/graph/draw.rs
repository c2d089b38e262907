//! A graph as Mermaid and as DOT.

use super::{Graph, State};
use crate::report::printable;

const RED: &str = "#d1242f";
const GREY: &str = "#8c959f";

impl Graph {
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["flowchart LR".to_owned()];
        for (index, group) in self.groups.iter().enumerate() {
            let nodes =
                group.nodes.iter().map(|&node| format!("n{node}[{}]", mermaid_text(&self.nodes[node])));
            match &group.title {
                Some(title) => {
                    lines.push(format!("  subgraph h{index}[{}]", mermaid_text(title)));
                    lines.extend(nodes.map(|node| format!("    {node}")));
                    lines.push("  end".to_owned());
                }
                None => lines.extend(nodes.map(|node| format!("  {node}"))),
            }
        }
        for edge in &self.edges {
            let arrow = match edge.state {
                State::Works => "-->",
                State::Unknown => "-.->",
                State::Fails(_) => "==>",
            };
            let head = if edge.is_mutual { "<" } else { "" };
            let label = edge.label().map(|label| format!("|{}|", mermaid_text(&label))).unwrap_or_default();
            lines.push(format!("  n{} {head}{arrow}{label} n{}", edge.from, edge.to));
        }
        let failing = self.edges.iter().enumerate().filter(|(_, edge)| matches!(edge.state, State::Fails(_)));
        lines.extend(failing.map(|(index, _)| format!("  linkStyle {index} stroke:{RED},color:{RED}")));
        lines.join("\n") + "\n"
    }

    pub fn dot(&self) -> String {
        let mut lines = vec![
            "digraph cluster {".to_owned(),
            format!(
                "  graph [rankdir=LR, newrank=true, fontname=Helvetica, style=rounded, color=\"{GREY}\"]"
            ),
            "  node [shape=box, style=rounded, fontname=Helvetica, fontsize=12]".to_owned(),
            "  edge [fontname=Helvetica, fontsize=10]".to_owned(),
        ];
        for (index, group) in self.groups.iter().enumerate() {
            let nodes =
                group.nodes.iter().map(|&node| format!("n{node} [label={}]", dot_text(&self.nodes[node])));
            match &group.title {
                Some(title) => {
                    lines.push(format!("  subgraph cluster_{index} {{\n    label={}", dot_text(title)));
                    lines.extend(nodes.map(|node| format!("    {node}")));
                    lines.push("  }".to_owned());
                }
                None => lines.extend(nodes.map(|node| format!("  {node}"))),
            }
        }
        for edge in &self.edges {
            let style = match edge.state {
                State::Works => None,
                State::Unknown => Some(format!("style=dashed, color=\"{GREY}\"")),
                State::Fails(_) => Some(format!("penwidth=2, color=\"{RED}\", fontcolor=\"{RED}\"")),
            };
            let label = edge.label().map(|label| format!("label={}", dot_text(&label)));
            let attributes = [label, style, edge.is_mutual.then(|| "dir=both".to_owned())];
            let attributes: Vec<_> = attributes.into_iter().flatten().collect();
            lines.push(format!("  n{} -> n{} [{}]", edge.from, edge.to, attributes.join(", ")));
        }
        lines.join("\n") + "\n}\n"
    }
}

/// Mermaid reads HTML and Markdown in labels, so all but plain characters become entities.
fn mermaid_text(text: &str) -> String {
    let escape = |c: char| {
        if c.is_alphanumeric() || " .,:/()-".contains(c) {
            c.to_string()
        } else {
            format!("#{};", u32::from(c))
        }
    };
    format!("\"{}\"", printable(text).chars().map(escape).collect::<String>())
}

fn dot_text(text: &str) -> String {
    format!("\"{}\"", printable(text).replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;"))
}
