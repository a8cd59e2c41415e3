//! Calls of functions, aggregates and window functions.

use sqlparser::ast::{
    self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, FunctionArguments,
};

use super::select::sort_key;
use super::{Allowed, Binder, column};
use crate::error::{Error, Result, error, fail, unsupported};
use crate::functions::{self, Aggregate};
use crate::plan::{Aggregation, Expr, Op, SortKey, Subquery, Window};
use crate::relations::is_system;
use crate::syntax::path;
use crate::types::Type;

impl Binder {
    /// The function or operator of this name that takes the arguments.
    pub(super) fn call(&mut self, name: &str, args: Vec<Expr>) -> Result<Expr> {
        let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
        let found =
            functions::named(name).iter().find_map(|it| Some((it, it.signature.apply(&types)?)));
        let (function, (targets, ty)) = found.ok_or_else(|| undefined(name, &types))?;
        Ok(Expr::new(Op::Call(function), self.coerce_each(args, targets)?, ty))
    }

    pub(super) fn function(&mut self, call: &ast::Function) -> Result<Expr> {
        let name = function_name(&call.name)?;
        let list = match &call.args {
            FunctionArguments::None => return self.call(&name, Vec::new()),
            FunctionArguments::List(list) if call.within_group.is_empty() => list,
            FunctionArguments::Subquery(query) if name == "array" => {
                return self.subquery(Subquery::Array, query);
            }
            _ => unsupported!("this form of a call of {name}"),
        };
        if !Aggregate::named(&name).is_empty() {
            return match &call.over {
                Some(ast::WindowType::WindowSpec(window)) => self.window(&name, call, list, window),
                Some(ast::WindowType::NamedWindow(_)) => unsupported!("a named window"),
                None => self.aggregate(&name, call, list),
            };
        }
        let has_clauses = !list.clauses.is_empty() || list.duplicate_treatment.is_some();
        if has_clauses || call.over.is_some() || call.filter.is_some() {
            unsupported!("{name} as an aggregate or window function");
        }
        if functions::named(&name).iter().any(|it| it.signature.returns_set) {
            return self.set(&name, list);
        }
        let args = self.exprs(unnamed(&list.args)?)?;
        match (Type::with_name(&name), &args[..]) {
            (Some(ty), [value]) => self.coerce(value.clone(), ty),
            _ if name == "coalesce" => {
                self.unify(args).map(|(args, ty)| Expr::new(Op::Coalesce, args, ty))
            }
            _ => self.call(&name, args),
        }
    }

    fn set(&mut self, name: &str, list: &ast::FunctionArgumentList) -> Result<Expr> {
        if self.allowed < Allowed::Sets {
            unsupported!("the set-returning function {name} in this place");
        }
        let args = self.nested(Allowed::Windows, |it| it.exprs(unnamed(&list.args)?))?;
        let call = self.call(name, args)?;
        let slot = self.new_slot();
        let result = column(slot, 0, call.ty);
        self.scope().select.sets.push((slot.index, call));
        Ok(result)
    }

    fn aggregate(
        &mut self,
        name: &str,
        call: &ast::Function,
        list: &ast::FunctionArgumentList,
    ) -> Result<Expr> {
        if self.allowed < Allowed::Aggregates {
            fail!("42803", "the aggregate function {name} is not allowed here");
        }
        let aggregation = self.nested(Allowed::Scalars, |it| it.aggregation(name, call, list))?;
        if aggregation.function.needs_window() {
            fail!("42809", "window function {name} requires an OVER clause");
        }
        let slot = aggregation.slot;
        let reads: Vec<_> = aggregation.args.iter().flat_map(Expr::reads).collect();
        if !reads.is_empty() && reads.iter().all(|it| it.scope != slot.scope) {
            unsupported!("an aggregate of the columns of an outer query");
        }
        let result = column(slot, 0, aggregation.ty);
        self.scope().select.aggregates.push(aggregation);
        Ok(result)
    }

    fn window(
        &mut self,
        name: &str,
        call: &ast::Function,
        list: &ast::FunctionArgumentList,
        window: &ast::WindowSpec,
    ) -> Result<Expr> {
        if self.allowed < Allowed::Windows {
            fail!("42P20", "the window function {name} is not allowed here");
        }
        if window.window_frame.is_some() || window.window_name.is_some() {
            unsupported!("a window with a frame or a name");
        }
        self.nested(Allowed::Aggregates, |binder| {
            let aggregation = binder.aggregation(name, call, list)?;
            let partition_by = binder.exprs(&window.partition_by)?;
            let order_by = binder.sort_keys(&window.order_by)?;
            let result = column(aggregation.slot, 0, aggregation.ty);
            binder.scope().select.windows.push(Window { aggregation, partition_by, order_by });
            Ok(result)
        })
    }

    fn aggregation(
        &mut self,
        name: &str,
        call: &ast::Function,
        list: &ast::FunctionArgumentList,
    ) -> Result<Aggregation> {
        let args = match &list.args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => Vec::new(),
            args => self.exprs(unnamed(args)?)?,
        };
        let types: Vec<_> = args.iter().map(|arg| arg.ty).collect();
        let mut overloads = Aggregate::named(name).into_iter();
        let found = overloads.find_map(|(signature, it)| Some((it, signature.apply(&types)?)));
        let (function, (targets, ty)) = found.ok_or_else(|| undefined(name, &types))?;
        Ok(Aggregation {
            slot: self.new_slot(),
            function,
            args: self.coerce_each(args, targets)?,
            ty,
            distinct: list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct),
            filter: call.filter.as_ref().map(|it| self.typed(it, Type::BOOL)).transpose()?,
            order_by: match &list.clauses[..] {
                [] => Vec::new(),
                [FunctionArgumentClause::OrderBy(keys)] => self.sort_keys(keys)?,
                _ => unsupported!("a clause other than ORDER BY in a call of {name}"),
            },
        })
    }

    fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<SortKey>> {
        keys.iter().map(|key| Ok(sort_key(self.expr(&key.expr)?, key))).collect()
    }
}

pub(super) fn function_name(name: &ast::ObjectName) -> Result<String> {
    match &path(name)[..] {
        [own] => Ok(own.clone()),
        [.., schema, own] if is_system(schema) => Ok(own.clone()),
        _ => fail!("42883", "function {name} does not exist"),
    }
}

pub(super) fn unnamed(args: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let exprs = args.iter().map(|arg| match arg {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        _ => unsupported!("a named argument or a whole row"),
    });
    exprs.collect()
}

fn undefined(name: &str, types: &[Type]) -> Error {
    let types: Vec<_> = types.iter().map(Type::to_string).collect();
    match &types[..] {
        [left, right] if !name.starts_with(|c: char| c.is_lowercase() || c == '_') => {
            error!("42883", "operator does not exist in the catalog: {left} {name} {right}")
        }
        _ => error!("42883", "function {name}({}) does not exist in the catalog", types.join(", ")),
    }
}
