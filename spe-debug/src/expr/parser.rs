//! Parses an expression by C's grammar, and resolves its names.

use super::lexer::{Token, tokens};
use super::registers::Register;
use super::syntax::{Binary, MAX_NESTING, Name, Node, Unary};
use super::{Error, Value};
use crate::dwarf::types::{Encoding, Kind, Type};
use crate::dwarf::{Program, Scope};

pub(super) struct Parser<'a> {
    text: &'a str,
    tokens: Vec<(usize, Token<'a>)>,
    pub(super) next: usize,
    depth: usize,
    program: &'a Program,
    /// Innermost first, and never empty.
    pub(super) scopes: &'a [Scope],
    pub(super) uses_frame: bool,
}

type Parsed = Result<Node, Error>;

impl<'a> Parser<'a> {
    pub(super) fn new(program: &'a Program, scopes: &'a [Scope], text: &'a str) -> Result<Parser<'a>, Error> {
        Ok(Parser { text, tokens: tokens(text)?, next: 0, depth: 0, program, scopes, uses_frame: false })
    }

    pub(super) fn peek(&self) -> &Token<'a> {
        &self.tokens[self.next].1
    }

    pub(super) fn punctuator(&self) -> &'static str {
        if let Token::Punctuator(sign) = self.peek() { sign } else { "" }
    }

    pub(super) fn word(&self) -> Option<&'a str> {
        if let Token::Word(word) = self.peek() { Some(word) } else { None }
    }

    pub(super) fn unexpected(&self) -> Error {
        Error::Syntax(self.text[self.tokens[self.next].0..].into())
    }

    /// Consumes the next token if it is this punctuator or keyword.
    pub(super) fn eat(&mut self, spelling: &str) -> bool {
        let found = self.punctuator() == spelling || self.word() == Some(spelling);
        self.next += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, sign: &str) -> Result<(), Error> {
        if self.eat(sign) { Ok(()) } else { Err(self.unexpected()) }
    }

    pub(super) fn expect_end(&self) -> Result<(), Error> {
        if matches!(self.peek(), Token::End) { Ok(()) } else { Err(self.unexpected()) }
    }

    fn expect_word(&mut self) -> Result<&'a str, Error> {
        let word = self.word().ok_or_else(|| self.unexpected())?;
        self.next += 1;
        Ok(word)
    }

    /// Parses a qualified name such as `a::b::c`.
    pub(super) fn path(&mut self) -> Result<String, Error> {
        let mut path = String::from(self.expect_word()?);
        while self.eat("::") {
            path += "::";
            path += self.expect_word()?;
        }
        Ok(path)
    }

    /// Counts a level of nesting, until the [`Self::nested`] around it ends.
    pub(super) fn enter_level(&mut self) -> Result<(), Error> {
        self.depth += 1;
        if self.depth > MAX_NESTING { Err(Error::TooDeep) } else { Ok(()) }
    }

    pub(super) fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let depth = self.depth;
        let result = self.enter_level().and_then(|()| parse(self));
        self.depth = depth;
        result
    }

    /// Parses the whole text as one expression.
    pub(super) fn whole(&mut self) -> Parsed {
        let node = self.expression()?;
        self.expect_end()?;
        // The limit is checked again on the tree: a bracketed chain of operators at the start of another
        // chain is deeper than either.
        if node.descendants().any(|(_, depth)| depth > MAX_NESTING) { Err(Error::TooDeep) } else { Ok(node) }
    }

    fn expression(&mut self) -> Parsed {
        let depth = self.depth;
        let mut node = self.assignment()?;
        while self.eat(",") {
            self.enter_level()?;
            node = Node::Binary(Binary::Comma, [node, self.assignment()?].into());
        }
        self.depth = depth;
        Ok(node)
    }

    fn assignment(&mut self) -> Parsed {
        let left = self.binary(0)?;
        if self.eat("?") {
            let then = self.nested(Self::expression)?;
            self.expect(":")?;
            return Ok(Node::Conditional([left, then, self.nested(Self::assignment)?].into()));
        }
        // Any punctuator that ends in `=` is an assignment here, since `binary` has consumed the comparisons.
        let Some(operator) = self.punctuator().strip_suffix('=') else { return Ok(left) };
        self.next += 1;
        let operator = Binary::of(operator).map(|(operator, _)| operator);
        Ok(Node::Assign(operator, [left, self.nested(Self::assignment)?].into()))
    }

    /// Parses the binary operators whose precedence is above `least`.
    fn binary(&mut self, least: u8) -> Parsed {
        let depth = self.depth;
        let mut node = self.unary()?;
        while let Some((operator, precedence)) = Binary::of(self.punctuator()).filter(|&(_, it)| it > least) {
            self.next += 1;
            self.enter_level()?;
            node = Node::Binary(operator, [node, self.binary(precedence)?].into());
        }
        self.depth = depth;
        Ok(node)
    }

    /// Parses a type between `open` and `close`, if that comes next.
    fn enclosed_type(&mut self, open: &str, close: &str) -> Result<Option<Type>, Error> {
        let start = self.next;
        if self.eat(open)
            && let Some(ty) = self.type_name()?
        {
            return self.expect(close).map(|()| Some(ty));
        }
        self.next = start;
        Ok(None)
    }

    fn unary(&mut self) -> Parsed {
        let operator = match (self.punctuator(), self.word()) {
            ("+", _) => Unary::Plus,
            ("-", _) => Unary::Negate,
            ("!", _) => Unary::Not,
            ("~", _) => Unary::Complement,
            ("*", _) => Unary::Dereference,
            ("&", _) => Unary::AddressOf,
            (_, Some("sizeof")) => Unary::SizeOf,
            _ => return self.cast(),
        };
        self.next += 1;
        if operator == Unary::SizeOf
            && let Some(ty) = self.enclosed_type("(", ")")?
        {
            return Ok(Node::Literal(Value::size_of(&ty)));
        }
        Ok(Node::Unary(operator, self.nested(Self::unary)?.into()))
    }

    fn step(&mut self) -> Option<Binary> {
        [("++", Binary::Add), ("--", Binary::Subtract)]
            .into_iter()
            .find(|(sign, _)| self.eat(sign))
            .map(|it| it.1)
    }

    fn cast(&mut self) -> Parsed {
        if let Some(step) = self.step() {
            return Ok(Node::Assign(
                Some(step),
                [self.nested(Self::unary)?, Node::Literal(Value::int(1))].into(),
            ));
        }
        if let Some(ty) = self.enclosed_type("(", ")")? {
            return Ok(Node::Cast(ty, self.nested(Self::unary)?.into()));
        }
        // GDB's `{type} address`.
        if let Some(ty) = self.enclosed_type("{", "}")? {
            let pointer = Node::Cast(ty.pointer(), self.nested(Self::unary)?.into());
            return Ok(Node::Unary(Unary::Dereference, pointer.into()));
        }
        let primary = self.primary()?;
        self.nested(|parser| parser.postfix(primary))
    }

    fn postfix(&mut self, mut node: Node) -> Parsed {
        loop {
            node = if self.eat("[") {
                let index = self.expression()?;
                self.expect("]")?;
                Node::Binary(Binary::Index, [node, index].into())
            } else if self.eat(".") || self.eat("->") {
                Node::Member(node.into(), self.expect_word()?.into())
            } else if let Some(step) = self.step() {
                Node::Postfix(step, node.into())
            } else if self.eat("(") {
                let mut operands = vec![node];
                while !self.eat(")") {
                    if operands.len() > 1 {
                        self.expect(",")?;
                    }
                    operands.push(self.nested(Self::assignment)?);
                }
                Node::Call(operands)
            } else {
                return Ok(node);
            };
            self.enter_level()?;
        }
    }

    fn primary(&mut self) -> Parsed {
        let node = match self.peek().clone() {
            Token::Literal(value) => Node::Literal(value),
            Token::Dollar(name) => dollar(name),
            Token::Word(_) | Token::Punctuator("::") => return self.name(),
            Token::Punctuator("(") => {
                self.next += 1;
                let inner = self.nested(Self::expression)?;
                return self.expect(")").map(|()| inner);
            }
            Token::Punctuator("{") => return self.nested(Self::array),
            _ => return Err(self.unexpected()),
        };
        self.next += 1;
        Ok(node)
    }

    fn array(&mut self) -> Parsed {
        self.next += 1;
        let mut elements = vec![self.assignment()?];
        while self.eat(",") {
            elements.push(self.assignment()?);
        }
        self.expect("}").map(|()| Node::Array(elements))
    }

    pub(super) fn is_local(&self, name: &str) -> bool {
        self.scopes.iter().any(|scope| scope.local(name).is_some())
    }

    fn name(&mut self) -> Parsed {
        let is_global = self.eat("::");
        let name = self.path()?;
        let scopes = if is_global { &[] } else { self.scopes };
        for scope in scopes {
            if let Some(local) = scope.local(&name) {
                self.uses_frame |= local.is_automatic();
                return Ok(Node::Name(if local.is_automatic() {
                    Name::Local(name)
                } else {
                    Name::Global(local)
                }));
            }
            let this = scope.local("this").map(|this| this.value_type(None));
            let class = this.as_ref().and_then(Type::as_pointer).map(|this| this.target.underlying());
            if matches!(class, Some(Kind::Record(class)) if super::value::member_path(class, &name).is_some())
            {
                self.uses_frame = true;
                return Ok(Node::Member(Node::Name(Name::Local("this".into())).into(), name));
            }
        }
        if let Some(found) = self.outside_frame(&name) {
            self.uses_frame |= matches!(found, Name::InFunction(..));
            return Ok(Node::Name(found));
        }
        let truth = |value| Value::integer(Type::base("bool", 1, Encoding::Boolean), value);
        Ok(Node::Literal(match name.as_str() {
            "false" => truth(0),
            "true" => truth(1),
            "NULL" | "nullptr" => Value::integer(Type::void().pointer(), 0),
            _ if self.scopes[0].type_called(&name, None).is_some() => {
                return Err(Error::Invalid("Attempt to use a type name as an expression"));
            }
            _ => return Err(Error::NoSymbol(name)),
        }))
    }

    fn outside_frame(&self, name: &str) -> Option<Name> {
        let global = self.scopes[0].global(name).map(Name::Global);
        global.or_else(|| self.program.image().symbol(name).cloned().map(Name::Symbol)).or_else(|| {
            let (outer, name) = name.rsplit_once("::")?;
            let scope = self.program.scope_called(outer)?;
            match (scope.local(name), scope.function()) {
                (Some(local), Some(function)) if local.is_automatic() => {
                    Some(Name::InFunction(function.clone(), name.into()))
                }
                (local, _) => local.or_else(|| scope.global(name)).map(Name::Global),
            }
        })
    }
}

fn dollar(name: &str) -> Node {
    match (name, name.parse(), name.strip_prefix('$').map(str::parse)) {
        ("", ..) | (_, Ok(0), _) => Node::HistoryBack(0),
        ("$", ..) => Node::HistoryBack(1),
        (_, Ok(number), _) => Node::History(number),
        (.., Some(Ok(back))) => Node::HistoryBack(back),
        _ => Register::called(name).map_or_else(|| Node::Variable(name.into()), Node::Register),
    }
}
