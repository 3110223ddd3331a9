//! A description of the node classes, and a uniform form of trees, for code that treats all nodes alike.

use crate::bytecode::{Constant, Span};

/// A tree of any node type.
#[derive(Debug)]
pub enum Tree {
    Absent,
    Int(i32),
    Text(String),
    Constant(Constant),
    List(Vec<Tree>),
    Node { class: &'static str, fields: Vec<Tree>, span: Option<Span> },
}

impl Tree {
    /// Drops it without recursion, so on any stack.
    pub fn discard(self) {
        let mut open = vec![vec![self]];
        while let Some(siblings) = open.last_mut() {
            match siblings.pop() {
                Some(Tree::List(children) | Tree::Node { fields: children, .. }) => open.push(children),
                Some(_) => {}
                None => drop(open.pop()),
            }
        }
    }
}

/// A node type: alternative classes, or else one class of the same name.
#[derive(Debug)]
pub struct Family {
    pub name: &'static str,
    pub located: bool,
    pub classes: &'static [Class],
}

#[derive(Debug)]
pub struct Class {
    pub name: &'static str,
    pub fields: &'static [Field],
}

#[derive(Debug)]
pub struct Field {
    pub(super) identifier: &'static str,
    pub shape: Shape,
}

impl Field {
    pub fn name(&self) -> &'static str {
        self.identifier.trim_start_matches("r#")
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The name of a family, or `identifier`, `string`, `int` or `constant`.
    pub of: &'static str,
    /// In a list, this is about the items.
    pub optional: bool,
    pub list: bool,
}

impl Shape {
    pub(super) const fn one(of: &'static str) -> Self {
        Self { of, optional: false, list: false }
    }
}

pub trait Reflect: Sized {
    const SHAPE: Shape;

    fn into_tree(self) -> Tree;

    /// Gives nothing if the tree has another shape.
    fn from_tree(tree: Tree) -> Option<Self>;
}

/// A string that is not an identifier.
#[derive(Clone, Debug)]
pub struct Text(pub String);

macro_rules! leaves {
    ($($type:ty = $name:literal as $variant:ident, $unwrap:expr, $wrap:expr;)*) => {$(
        impl Reflect for $type {
            const SHAPE: Shape = Shape::one($name);

            fn into_tree(self) -> Tree {
                Tree::$variant($unwrap(self))
            }

            fn from_tree(tree: Tree) -> Option<Self> {
                if let Tree::$variant(value) = tree { Some($wrap(value)) } else { None }
            }
        }
    )*};
}

leaves! {
    i32 = "int" as Int, std::convert::identity, std::convert::identity;
    String = "identifier" as Text, std::convert::identity, std::convert::identity;
    Constant = "constant" as Constant, std::convert::identity, std::convert::identity;
    Text = "string" as Text, |text: Text| text.0, Text;
}

impl<T: Reflect> Reflect for Box<T> {
    const SHAPE: Shape = T::SHAPE;

    fn into_tree(self) -> Tree {
        (*self).into_tree()
    }

    fn from_tree(tree: Tree) -> Option<Self> {
        T::from_tree(tree).map(Box::new)
    }
}

impl<T: Reflect> Reflect for Option<T> {
    const SHAPE: Shape = Shape { optional: true, ..T::SHAPE };

    fn into_tree(self) -> Tree {
        self.map_or(Tree::Absent, T::into_tree)
    }

    fn from_tree(tree: Tree) -> Option<Self> {
        if let Tree::Absent = tree { Some(None) } else { T::from_tree(tree).map(Some) }
    }
}

impl<T: Reflect> Reflect for Vec<T> {
    const SHAPE: Shape = Shape { list: true, ..T::SHAPE };

    fn into_tree(self) -> Tree {
        Tree::List(self.into_iter().map(T::into_tree).collect())
    }

    fn from_tree(tree: Tree) -> Option<Self> {
        if let Tree::List(items) = tree { items.into_iter().map(T::from_tree).collect() } else { None }
    }
}

pub(super) fn next_field<T: Reflect>(fields: &mut std::vec::IntoIter<Tree>) -> Option<T> {
    T::from_tree(fields.next()?)
}

macro_rules! class {
    ($name:expr; $($field:ident: $type:ty),*) => {
        Class { name: $name, fields: &[$(Field { identifier: stringify!($field), shape: <$type>::SHAPE }),*] }
    };
}

/// Declares families with alternatives. `Node(Kind)` pairs the alternatives with a span.
macro_rules! alternatives {
    ($($(#[$meta:meta])* $python:literal $name:ident $(in $located:ident)? {
        $($class:ident $({ $($field:ident: $type:ty),* $(,)? })?),* $(,)?
    })*) => {$(
        #[derive(Debug)]
        $(#[$meta])*
        pub enum $name { $($class $({ $($field: $type),* })?),* }

        impl $name {
            pub(super) const FAMILY: Family = Family {
                name: $python,
                located: !stringify!($($located)?).is_empty(),
                classes: &[$(class!(stringify!($class); $($($field: $type),*)?)),*],
            };

            pub fn class_name(&self) -> &'static str {
                match self {
                    $(Self::$class { .. } => stringify!($class),)*
                }
            }
        }

        impl Reflect for $name {
            const SHAPE: Shape = Shape::one($python);

            fn into_tree(self) -> Tree {
                let (class, fields) = match self {
                    $(Self::$class $({ $($field),* })? => (stringify!($class), vec![$($($field.into_tree()),*)?]),)*
                };
                Tree::Node { class, fields, span: None }
            }

            fn from_tree(tree: Tree) -> Option<Self> {
                let Tree::Node { class, fields, .. } = tree else { return None };
                let _fields = &mut fields.into_iter();
                match class {
                    $(stringify!($class) => Some(Self::$class $({ $($field: next_field(_fields)?),* })?),)*
                    _ => None,
                }
            }
        }

        $(
            #[derive(Debug)]
            pub struct $located {
                pub kind: $name,
                pub span: Span,
            }

            impl Reflect for $located {
                const SHAPE: Shape = $name::SHAPE;

                fn into_tree(self) -> Tree {
                    match self.kind.into_tree() {
                        Tree::Node { class, fields, .. } => Tree::Node { class, fields, span: Some(self.span) },
                        other => other,
                    }
                }

                fn from_tree(tree: Tree) -> Option<Self> {
                    let Tree::Node { span: Some(span), .. } = tree else { return None };
                    Some(Self { kind: $name::from_tree(tree)?, span })
                }
            }
        )?
    )*};
}

/// Declares families of one class.
macro_rules! records {
    ($($python:literal $name:ident { $($field:ident: $type:ty),* $(,)? } $(with $span:ident)?;)*) => {$(
        #[derive(Debug)]
        pub struct $name { $(pub $field: $type,)* $(pub $span: Span)? }

        impl $name {
            pub(super) const FAMILY: Family = Family {
                name: $python,
                located: !stringify!($($span)?).is_empty(),
                classes: &[class!($python; $($field: $type),*)],
            };
        }

        impl Reflect for $name {
            const SHAPE: Shape = Shape::one($python);

            fn into_tree(self) -> Tree {
                Tree::Node { class: $python, fields: vec![$(self.$field.into_tree()),*], span: None$(.or(Some(self.$span)))? }
            }

            fn from_tree(tree: Tree) -> Option<Self> {
                let Tree::Node { fields, span: _span, .. } = tree else { return None };
                let fields = &mut fields.into_iter();
                Some(Self { $($field: next_field(fields)?,)* $($span: _span?)? })
            }
        }
    )*};
}

pub(super) use {alternatives, class, records};
