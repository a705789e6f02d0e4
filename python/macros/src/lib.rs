//! Declares a function of the binding once, with Python's signature and Rust's types.
//!
//! ```text
//! #[operation(x, k, *, axis = -1, out = None)]
//! pub fn top_k<'py>(call: &mut Call, x: Data, k: usize, axis: isize, out: Option<Output>) -> Result<Object<'py>>
//! ```
//!
//! This becomes a PyO3 function with that signature and a last keyword `ctx`. It starts a call, has each type's
//! `Argument` implementation extract its parameter, and then runs the body. PyO3's own extractors would not do:
//! they run before the call knows its context, and their errors do not name the function.
//!
//! None stands for any parameter's default. One whose name starts with `_` is left out of the help.

use proc_macro::TokenStream;
use proc_macro2::TokenStream as Tokens;
use quote::{ToTokens, quote};
use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Block, Error, Expr, FnArg, Ident, ImplItem, ItemFn, ItemImpl, Lit, Result, Signature, Token, Type,
};

/// One item of Python's signature.
enum Parameter {
    /// The `*` that only keywords follow.
    Star,
    Named {
        name: Ident,
        default: Option<Box<Expr>>,
    },
}

impl Parse for Parameter {
    fn parse(input: ParseStream) -> Result<Self> {
        if input.parse::<Option<Token![*]>>()?.is_some() {
            return Ok(Self::Star);
        }
        let name = input.parse()?;
        let default = input.parse::<Option<Token![=]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self::Named { name, default })
    }
}

struct Parameters(Vec<Parameter>);

impl Parse for Parameters {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut all: Vec<_> = Punctuated::<Parameter, Token![,]>::parse_terminated(input)?.into_iter().collect();
        if !all.iter().any(|each| matches!(each, Parameter::Star)) {
            all.push(Parameter::Star);
        }
        Ok(Self(all))
    }
}

fn text_of(tokens: &impl ToTokens) -> String {
    tokens.to_token_stream().to_string().replace(' ', "")
}

impl Parameters {
    /// As `help` shows it.
    fn text_signature(&self, is_method: bool) -> String {
        let shown = self.0.iter().filter_map(|each| match each {
            Parameter::Star => Some("*".to_owned()),
            Parameter::Named { name, .. } if name.to_string().starts_with('_') => None,
            Parameter::Named { name, default: None } => Some(name.to_string()),
            Parameter::Named { name, default: Some(default) } => Some(format!("{name}={}", text_of(default))),
        });
        let all: Vec<_> = is_method.then(|| "$self".to_owned()).into_iter().chain(shown).collect();
        format!("({}, ctx=None)", all.join(", ").replace('"', "'"))
    }

    /// As PyO3 parses a call.
    fn signature(&self) -> Tokens {
        let each = self.0.iter().map(|each| match each {
            Parameter::Star => quote!(*),
            Parameter::Named { name, default: None } => quote!(#name),
            Parameter::Named { name, .. } => quote!(#name = None),
        });
        quote!((#(#each,)* ctx = None))
    }

    fn named(&self) -> impl Iterator<Item = (&Ident, Option<&Expr>)> {
        self.0.iter().filter_map(|each| match each {
            Parameter::Star => None,
            Parameter::Named { name, default } => Some((name, default.as_deref())),
        })
    }
}

/// Python's default, as a value of the type `kind`. An `Option` has none, whatever the help shows.
fn default_value(default: &Expr, kind: &Type) -> Tokens {
    match (&*text_of(default), default) {
        _ if text_of(kind).starts_with("Option<") => quote!(None),
        ("True", _) => quote!(true),
        ("False", _) => quote!(false),
        (_, Expr::Lit(literal)) if matches!(literal.lit, Lit::Str(_)) => {
            quote!(crate::parameters::Named::named(#default))
        }
        _ => quote!(#default as _),
    }
}

/// Rewrites a function or a method whose parameters are `call`, and then those of Python's signature.
/// `shown_name` starts its errors.
fn rewrite(
    parameters: &Parameters,
    shown_name: &str,
    attributes: &mut Vec<Attribute>,
    signature: &mut Signature,
    body: &mut Block,
) -> Result<()> {
    let receiver = signature.receiver().cloned();
    let typed =
        signature.inputs.iter().filter_map(|input| if let FnArg::Typed(typed) = input { Some(typed) } else { None });
    let typed: Vec<_> = typed.skip(1).collect();
    if !typed.iter().map(|each| text_of(&each.pat)).eq(parameters.named().map(|(name, _)| name.to_string())) {
        return Err(Error::new_spanned(&signature.inputs, "after `call`, these must be those of Python's signature"));
    }
    let mut inputs = Vec::new();
    let mut surveys = Vec::new();
    let mut extractions = Vec::new();
    for ((name, default), each) in parameters.named().zip(typed) {
        let kind = &each.ty;
        let label = name.to_string();
        let argument = quote!(<#kind as crate::arguments::Argument>);
        let extracted = quote!(#argument::extract(call, #label, #name)?);
        if let Some(default) = default {
            let default = default_value(default, kind);
            inputs.push(quote!(#name: Option<&pyo3::Bound<'py, pyo3::PyAny>>));
            surveys.push(quote!(if let Some(value) = #name { #argument::survey(survey, value)?; }));
            extractions.push(quote!(let #name: #kind = match #name { Some(#name) => #extracted, None => #default };));
        } else {
            inputs.push(quote!(#name: &pyo3::Bound<'py, pyo3::PyAny>));
            surveys.push(quote!(#argument::survey(survey, #name)?;));
            extractions.push(quote!(let #name: #kind = #extracted;));
        }
    }
    let home = if receiver.is_some() { quote!(Some(self.ctx.bind(py))) } else { quote!(None) };
    let statements = &body.stmts;
    *body = syn::parse_quote!({
        let look_around = |survey: &mut crate::call::Survey<'py>| {
            #(#surveys)*
            Ok(())
        };
        crate::call::call(py, #shown_name, ctx, #home, look_around, |call| {
            #(#extractions)*
            #(#statements)*
        })
    });
    let python_signature = parameters.signature();
    let text_signature = parameters.text_signature(receiver.is_some());
    attributes.push(syn::parse_quote!(#[pyo3(signature = #python_signature, text_signature = #text_signature)]));
    let receiver = receiver.into_iter();
    signature.inputs = syn::parse_quote!(#(#receiver,)* py: pyo3::Python<'py>, #(#inputs,)* ctx: Option<&pyo3::Bound<'py, pyo3::PyAny>>);
    let result = text_of(&signature.output).replacen("->Result<", "->pyo3::PyResult<", 1);
    signature.output = syn::parse_str(&result)?;
    Ok(())
}

/// Declares a function. See the crate's documentation.
#[proc_macro_attribute]
pub fn operation(parameters: TokenStream, function: TokenStream) -> TokenStream {
    let parameters = syn::parse_macro_input!(parameters as Parameters);
    let mut function = syn::parse_macro_input!(function as ItemFn);
    let name = function.sig.ident.unraw().to_string();
    let rewritten = rewrite(&parameters, &name, &mut function.attrs, &mut function.sig, &mut function.block);
    rewritten.map_or_else(Error::into_compile_error, |()| quote!(#[pyo3::pyfunction] #function)).into()
}

/// Stands for `#[pymethods]` on a block some of whose methods have `#[operation(...)]`. Those with `self` run on
/// the context in its field `ctx`.
#[proc_macro_attribute]
pub fn methods(_: TokenStream, block: TokenStream) -> TokenStream {
    let mut block = syn::parse_macro_input!(block as ItemImpl);
    let class = text_of(&block.self_ty);
    let rewritten = block.items.iter_mut().try_for_each(|item| {
        let ImplItem::Fn(method) = item else { return Ok(()) };
        let Some(position) = method.attrs.iter().position(|each| each.path().is_ident("operation")) else {
            return Ok(());
        };
        let parameters = method.attrs.remove(position).parse_args()?;
        let name = if method.sig.ident == "new" { class.clone() } else { format!("{class}.{}", method.sig.ident) };
        rewrite(&parameters, &name, &mut method.attrs, &mut method.sig, &mut method.block)
    });
    rewritten.map_or_else(Error::into_compile_error, |()| quote!(#[pyo3::pymethods] #block)).into()
}
