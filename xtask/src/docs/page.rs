//! A Markdown page, as far as the checks need it.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

#[derive(Default)]
pub(crate) struct Page {
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    /// Each table's rows of cells, its head first. Code keeps its backticks.
    pub tables: Vec<Vec<Vec<String>>>,
    anchors: Vec<String>,
    links: Vec<String>,
}

/// A fenced block of code.
pub(crate) struct Block {
    pub language: String,
    pub text: String,
}

impl Page {
    pub(crate) fn read(path: &Path) -> Result<Self> {
        Ok(Self::parse(
            path,
            &std::fs::read_to_string(path).with_context(|| path.display().to_string())?,
        ))
    }

    pub(super) fn parse(path: &Path, markdown: &str) -> Self {
        let mut page = Self {
            path: path.into(),
            ..Self::default()
        };
        let mut text = String::new();
        let mut language = String::new();
        let mut row = Vec::new();
        for event in Parser::new_ext(markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Text(part) => text += &part,
                Event::Code(code) => text += &format!("`{code}`"),
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.to_string())
                }
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                    language = info.to_string();
                    text.clear();
                }
                Event::Start(Tag::Heading { .. } | Tag::TableCell) => text.clear(),
                Event::Start(Tag::Table(_)) => page.tables.push(Vec::new()),
                Event::End(TagEnd::CodeBlock) => page.blocks.push(Block {
                    language: language.clone(),
                    text: text.clone(),
                }),
                Event::End(TagEnd::Heading(_)) => page.anchors.push(anchor(&text)),
                Event::End(TagEnd::TableCell) => row.push(text.clone()),
                Event::End(TagEnd::TableHead | TagEnd::TableRow) => {
                    if let Some(table) = page.tables.last_mut() {
                        table.push(std::mem::take(&mut row));
                    }
                }
                _ => {}
            }
        }
        page
    }

    pub(super) fn broken_links(&self) -> Vec<String> {
        self.links
            .iter()
            .filter(|link| self.is_broken(link))
            .map(|link| format!("{}: the link {link} is broken", self.path.display()))
            .collect()
    }

    fn is_broken(&self, link: &str) -> bool {
        if link.contains("://") {
            return false;
        }
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        if file.is_empty() {
            return !self.has_anchor(anchor);
        }
        let target = self.path.with_file_name(file);
        if anchor.is_empty() {
            return !target.exists();
        }
        !Self::read(&target).is_ok_and(|page| page.has_anchor(anchor))
    }

    fn has_anchor(&self, anchor: &str) -> bool {
        self.anchors.iter().any(|known| known == anchor)
    }
}

/// As GitHub makes them.
fn anchor(heading: &str) -> String {
    heading.to_lowercase().replace(' ', "-").replace(
        |letter: char| !letter.is_alphanumeric() && !matches!(letter, '-' | '_'),
        "",
    )
}

#[test]
fn a_broken_link_or_anchor_fails() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("b.md"), "# `exec` and wait").unwrap();
    let broken = |link| {
        Page::parse(&folder.path().join("a.md"), &format!("# Top\n[x]({link})"))
            .broken_links()
            .len()
    };
    assert_eq!(
        [
            "b.md",
            "b.md#exec-and-wait",
            "#top",
            "c.md",
            "b.md#top",
            "#end"
        ]
        .map(broken),
        [0, 0, 0, 1, 1, 1]
    );
}
