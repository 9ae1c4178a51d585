//! JSON Schema as TypeScript. One reader makes a [`Type`]; hints and declarations print it in two
//! ways.

mod aliases;
pub(crate) mod hint;
mod reader;
mod shared;
pub(crate) mod text;

pub(crate) use aliases::{Aliases, MAX_BUDGET};
pub(crate) use shared::{Shared, bundled};

#[derive(Debug, Clone, PartialEq)]
enum Type {
    /// The schema says nothing, or could not be followed.
    Unknown,
    /// A keyword, a literal or an alias.
    Word(String),
    /// An alias that may stand for a union.
    Alias {
        name: String,
        width: usize,
    },
    Array(Box<Type>),
    Tuple {
        items: Vec<Type>,
        /// How many of the items must be there.
        required: usize,
        /// The type of any later item; `None` if there can be none.
        rest: Option<Box<Type>>,
    },
    Object {
        fields: Vec<Field>,
        /// The type of any other key; `None` if there can be none.
        rest: Option<Box<Type>>,
    },
    Union(Vec<Type>),
    Intersection(Vec<Type>),
}

#[derive(Debug, Clone, PartialEq)]
struct Field {
    name: String,
    required: bool,
    comment: String,
    kind: Type,
}

/// How a [`Type`] is printed.
#[derive(Clone, Copy)]
struct Layout {
    /// Objects below this many levels are printed as `object`.
    levels: usize,
    /// With an indent, an object whose fields have comments gets a line for each.
    indent: Option<usize>,
}

impl Type {
    fn word(word: &str) -> Self {
        Self::Word(word.into())
    }

    /// Whether the type tells all: nothing in it is unknown, and no object is open.
    fn is_complete(&self) -> bool {
        match self {
            Self::Unknown | Self::Object { rest: Some(_), .. } => false,
            Self::Word(_) | Self::Alias { .. } => true,
            Self::Array(item) => item.is_complete(),
            Self::Tuple { items, rest, .. } => {
                items.iter().chain(rest.as_deref()).all(Self::is_complete)
            }
            Self::Object { fields, rest: None } => {
                fields.iter().all(|field| field.kind.is_complete())
            }
            Self::Union(parts) | Self::Intersection(parts) => parts.iter().all(Self::is_complete),
        }
    }

    /// How many members the compiler expands it to. It refuses an intersection that multiplies out
    /// too far.
    fn width(&self) -> usize {
        match self {
            Self::Union(parts) => parts.iter().map(Self::width).fold(0, usize::saturating_add),
            Self::Intersection(parts) => {
                parts.iter().map(Self::width).fold(1, usize::saturating_mul)
            }
            Self::Word(word) if word == "boolean" => 2,
            Self::Alias { width, .. } => *width,
            _ => 1,
        }
    }

    fn print(&self, layout: Layout) -> String {
        match self {
            Self::Unknown => "unknown".into(),
            Self::Word(word) | Self::Alias { name: word, .. } => word.clone(),
            Self::Array(item) => format!("Array<{}>", item.print(layout)),
            Self::Tuple {
                items,
                required,
                rest,
            } => print_tuple(items, *required, rest.as_deref(), layout),
            Self::Object { fields, rest } => print_object(fields, rest.as_deref(), layout),
            Self::Union(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| part.print(layout)).collect();
                parts.join(" | ")
            }
            Self::Intersection(parts) => {
                let known = parts.iter().filter(|part| **part != Self::Unknown);
                let parts: Vec<_> = known.map(|part| part.print_grouped(layout)).collect();
                parts.join(" & ")
            }
        }
    }

    /// In parentheses, if an operator beside it would otherwise bind to one of its parts.
    fn print_grouped(&self, layout: Layout) -> String {
        match self {
            Self::Union(_) | Self::Intersection(_) => format!("({})", self.print(layout)),
            _ => self.print(layout),
        }
    }
}

impl Field {
    fn print(&self, layout: Layout) -> String {
        format!(
            "{}{}: {}",
            text::key(&self.name),
            if self.required { "" } else { "?" },
            self.kind.print(layout)
        )
    }
}

fn print_tuple(items: &[Type], required: usize, rest: Option<&Type>, layout: Layout) -> String {
    let mut members = Vec::new();
    for (index, item) in items.iter().enumerate() {
        let mark = if index < required { "" } else { "?" };
        members.push(item.print_grouped(layout) + mark);
    }
    if let Some(rest) = rest {
        members.push(format!("...Array<{}>", rest.print(layout)));
    }
    format!("[{}]", members.join(", "))
}

fn print_object(fields: &[Field], rest: Option<&Type>, layout: Layout) -> String {
    let Some(levels) = layout.levels.checked_sub(1) else {
        return "object".into();
    };
    let has_comments = || fields.iter().any(|field| !field.comment.is_empty());
    // Set if each member gets a line of its own.
    let outer_indent = match layout.indent {
        Some(indent) if has_comments() => Some(indent),
        _ => None,
    };
    let inner = Layout {
        levels,
        indent: outer_indent.map(|indent| indent + 1).or(layout.indent),
    };
    let others = match rest {
        None | Some(Type::Unknown) if !fields.is_empty() => None,
        None => return "{}".into(),
        Some(Type::Unknown) => return "Record<string, unknown>".into(),
        // An index signature has to fit every field, and `Record` would make a recursive alias
        // circular.
        Some(rest) if fields.is_empty() => Some(format!("[key: string]: {}", rest.print(inner))),
        Some(_) => Some("[key: string]: unknown".into()),
    };
    let members = fields
        .iter()
        .map(|field| (field.comment.as_str(), field.print(inner)))
        .chain(others.map(|others| ("", others)));
    let Some(outer_indent) = outer_indent else {
        let members: Vec<_> = members.map(|(_, member)| member).collect();
        return format!("{{ {} }}", members.join("; "));
    };
    let outer = "  ".repeat(outer_indent);
    let indent = format!("{outer}  ");
    let mut lines = String::new();
    for (comment, member) in members {
        let comment = text::comment(comment, 1000, &indent);
        lines += &format!("{comment}{indent}{member};\n");
    }
    format!("{{\n{lines}{outer}}}")
}
