//! clang's syntax tree, from its JSON, with each node's bytes in the text.

use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};

use super::text::Text;

/// The kinds of node that we treat specially, by clang's names.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum Class {
    FunctionDecl,
    ParmVarDecl,
    VarDecl,
    FieldDecl,
    RecordDecl,
    TypedefDecl,
    EnumConstantDecl,
    EnumType,
    RecordType,
    #[serde(alias = "DeviceKernelAttr")]
    OpenCLKernelAttr,
    #[serde(alias = "PureAttr")]
    ConstAttr,
    NoInlineAttr,
    AlwaysInlineAttr,

    AttributedStmt,
    #[serde(alias = "DefaultStmt")]
    CaseStmt,
    BreakStmt,
    CompoundStmt,
    ContinueStmt,
    DeclStmt,
    DoStmt,
    ForStmt,
    GotoStmt,
    IfStmt,
    LabelStmt,
    ReturnStmt,
    SwitchStmt,
    WhileStmt,
    GCCAsmStmt,

    ArraySubscriptExpr,
    AsTypeExpr,
    AtomicExpr,
    BinaryConditionalOperator,
    BinaryOperator,
    BlockExpr,
    CStyleCastExpr,
    CallExpr,
    #[serde(alias = "GenericSelectionExpr")]
    ChooseExpr,
    CompoundAssignOperator,
    CompoundLiteralExpr,
    ConditionalOperator,
    ConstantExpr,
    DeclRefExpr,
    ExtVectorElementExpr,
    ImplicitCastExpr,
    InitListExpr,
    #[serde(alias = "CharacterLiteral")]
    IntegerLiteral,
    MemberExpr,
    ParenExpr,
    PredefinedExpr,
    StmtExpr,
    StringLiteral,
    #[serde(alias = "OffsetOfExpr")]
    UnaryExprOrTypeTraitExpr,
    UnaryOperator,

    #[default]
    #[serde(other)]
    Other,
}

/// What clang knows a declaration by.
pub type Id = u64;

/// A type as clang prints it, and the same with the outermost typedefs resolved.
#[derive(Debug, Default, Deserialize)]
pub struct Spelling {
    #[serde(rename = "qualType")]
    pub written: Box<str>,
    #[serde(rename = "desugaredQualType")]
    pub resolved: Option<Box<str>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Node {
    #[serde(deserialize_with = "id")]
    pub id: Id,
    #[serde(rename = "kind")]
    pub class: Class,
    /// Empty for a node that is not in the program's own text.
    #[serde(deserialize_with = "range")]
    pub range: Range<usize>,
    /// A declaration's name in the text.
    #[serde(rename = "loc", deserialize_with = "token")]
    pub name_range: Range<usize>,
    pub name: Box<str>,
    pub mangled_name: Box<str>,
    #[serde(rename = "type")]
    pub spelling: Spelling,
    /// The type in which a compound assignment computes.
    pub compute_result_type: Option<Box<Spelling>>,
    /// An operator, the kind of a cast, or a storage class.
    #[serde(rename = "opcode", alias = "castKind", alias = "storageClass")]
    pub word: Box<str>,
    /// Whether a member is reached by `->`, an operator is postfix, a function is `inline`, or a record is defined.
    #[serde(rename = "isArrow", alias = "isPostfix", alias = "inline", alias = "completeDefinition")]
    pub flag: bool,
    #[serde(rename = "value", deserialize_with = "integer")]
    pub integer: Option<u64>,
    /// The declaration that a name or a type refers to.
    #[serde(rename = "referencedDecl", alias = "decl")]
    pub refers_to: Option<Box<Node>>,
    /// The label that a statement has, or jumps to.
    #[serde(rename = "declId", alias = "targetLabelDeclId", deserialize_with = "id")]
    pub label: Id,
    #[serde(rename = "inner")]
    pub children: Vec<Node>,
    /// clang puts the items of a list here when they do not fill its array.
    #[serde(rename = "array_filler")]
    filler: Vec<Node>,
    /// Whether the device has refused it with probes, so that it is to stay as it is written.
    #[serde(skip)]
    pub is_left_out: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Location {
    offset: usize,
    tok_len: usize,
    included_from: Option<IgnoredAny>,
    expansion_loc: Option<Box<Location>>,
}

impl Location {
    /// A token from a macro of the standard header has the place of that macro's name.
    fn token(&self) -> Range<usize> {
        match &self.expansion_loc {
            Some(place) => place.token(),
            None if self.included_from.is_some() => 0..0,
            None => self.offset..self.offset.saturating_add(self.tok_len),
        }
    }
}

fn token<'de, D: Deserializer<'de>>(input: D) -> Result<Range<usize>, D::Error> {
    Ok(Location::deserialize(input)?.token())
}

fn range<'de, D: Deserializer<'de>>(input: D) -> Result<Range<usize>, D::Error> {
    #[derive(Deserialize)]
    struct Ends {
        begin: Location,
        end: Location,
    }
    let Ends { begin, end } = Ends::deserialize(input)?;
    let (begin, end) = (begin.token(), end.token());
    Ok(if begin.is_empty() || end.is_empty() { 0..0 } else { begin.start..end.end })
}

fn id<'de, D: Deserializer<'de>>(input: D) -> Result<Id, D::Error> {
    Ok(Id::from_str_radix(String::deserialize(input)?.trim_start_matches("0x"), 16).unwrap_or(0))
}

fn integer<'de, D: Deserializer<'de>>(input: D) -> Result<Option<u64>, D::Error> {
    let value = serde_json::Value::deserialize(input)?;
    Ok(value.as_u64().or_else(|| value.as_str()?.parse().ok()))
}

/// Most of clang's output is indentation, which is passed over faster here than in a JSON parser.
struct Unindented<R> {
    input: BufReader<R>,
    line: Vec<u8>,
    at: usize,
}

impl<R: Read> Read for Unindented<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.at == self.line.len() {
            self.line.clear();
            self.input.read_until(b'\n', &mut self.line)?;
            self.at = 8 * self.line.chunks_exact(8).take_while(|chunk| chunk == b"        ").count();
            self.at = self.at.min(self.line.len().saturating_sub(1));
        }
        let length = (&self.line[self.at..]).read(buffer)?;
        self.at += length;
        Ok(length)
    }
}

pub(super) fn read(json: impl Read, text: &Text) -> serde_json::Result<Node> {
    let lines = Unindented { input: BufReader::with_capacity(1 << 16, json), line: Vec::new(), at: 0 };
    let mut input = serde_json::Deserializer::from_reader(BufReader::new(lines));
    input.disable_recursion_limit();
    let mut root = Node::deserialize(&mut input)?;
    input.end()?;
    // Of the standard header's declarations, only its types matter.
    root.children.retain(|node| node.class != Class::FunctionDecl || !node.name_range.is_empty());
    root.children.iter_mut().for_each(|node| node.settle(text));
    Ok(root)
}

impl Node {
    fn settle(&mut self, text: &Text) {
        self.children.append(&mut self.filler);
        for child in &mut self.children {
            let is_first = child.range.start == self.range.start;
            child.settle(text);
            if is_first && !child.range.is_empty() {
                self.range.start = child.range.start;
            }
        }
        if self.range.is_empty() {
            return;
        }
        // clang ends `(float4)(x)` at the `x`, and with it everything that ends there.
        if self.class == Class::CStyleCastExpr
            && let Some(cast) = text.next_parentheses(self.range.start)
            && let Some(operand) = text.next_parentheses(cast.end)
            && operand.start < self.child(0).range.start
        {
            self.range.end = self.range.end.max(operand.end);
        }
        // It starts a call of `to_global` and its kin at the argument, and with it everything that starts there.
        if self.class == Class::CallExpr
            && let Some(function) = self.child(0).bare().named().filter(|_| self.child(0).range.is_empty())
            && let Some(start) = text.get(0..self.range.start).rfind(&*function.name)
        {
            self.range.start = start;
        }
        let parts = self.children.iter().filter(|child| child.is_code());
        self.range.end = parts.map(|child| child.range.end).fold(self.range.end, usize::max);
    }

    /// Marks the outermost node that has this range, and gives whether that is news.
    pub(super) fn leave_out(&mut self, range: &Range<usize>) -> bool {
        if self.range == *range {
            return !std::mem::replace(&mut self.is_left_out, true);
        }
        let holds = |child: &&mut Self| child.range.start <= range.start && range.end <= child.range.end;
        self.children.iter_mut().filter(holds).any(|child| child.leave_out(range))
    }

    /// Whether it is an expression, a statement or a variable, and not an attribute or a type.
    fn is_code(&self) -> bool {
        !self.spelling.written.is_empty() || !self.children.is_empty()
    }

    /// A child, or a node that is nothing.
    pub fn child(&self, index: usize) -> &Self {
        static NOTHING: std::sync::LazyLock<Node> = std::sync::LazyLock::new(Node::default);
        self.children.get(index).unwrap_or(&NOTHING)
    }

    pub fn has(&self, class: Class) -> bool {
        self.children.iter().any(|child| child.class == class)
    }

    pub fn is(&self, class: Class, word: &str) -> bool {
        self.class == class && *self.word == *word
    }

    /// Without the conversions that the compiler adds.
    pub fn written(&self) -> &Self {
        if self.class == Class::ImplicitCastExpr { self.child(0).written() } else { self }
    }

    /// A pointer as its expression gives it, before it is converted for its use.
    pub fn before_conversions(&self) -> &Self {
        let converts = ["NoOp", "BitCast", "AddressSpaceConversion"].contains(&&*self.word);
        if self.class == Class::ImplicitCastExpr && converts { self.child(0).before_conversions() } else { self }
    }

    /// Without any conversions, and without parentheses.
    pub fn bare(&self) -> &Self {
        if matches!(self.class, Class::ImplicitCastExpr | Class::ParenExpr) { self.child(0).bare() } else { self }
    }

    /// Without a cast to `void`, and without parentheses.
    pub fn written_for_effect(&self) -> &Self {
        if self.class == Class::ParenExpr || *self.word == *"ToVoid" {
            self.child(0).written_for_effect()
        } else {
            self
        }
    }

    /// The declaration that it names, if it is a name.
    pub fn named(&self) -> Option<&Self> {
        self.refers_to.as_deref().filter(|_| self.class == Class::DeclRefExpr)
    }

    /// The variable or parameter that it names.
    pub fn variable(&self) -> Option<&Self> {
        self.named().filter(|named| matches!(named.class, Class::VarDecl | Class::ParmVarDecl))
    }

    /// A variable's initialiser. Its other children are attributes, which have no type.
    pub fn initialiser(&self) -> Option<&Self> {
        self.children.first().filter(|child| !child.spelling.written.is_empty())
    }

    /// Whether `test` holds for this node or any under it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children.iter().any(|child| child.any(test))
    }

    /// Calls `visit` on it, and on all under it unless that gives false.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Self) -> bool) {
        if visit(self) {
            self.children.iter().for_each(|child| child.walk(visit));
        }
    }
}
