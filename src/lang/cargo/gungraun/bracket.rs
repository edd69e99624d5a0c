//! Added to a copy of gungraun's macros. It opens the region around a benchmark's function, once
//! its arguments have been made.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::{FnArg, GenericParam, ItemFn, parse_quote, parse2};

/// The function moves into one of the same name, so that dropping its arguments counts too.
pub fn around(input: TokenStream) -> syn::Result<TokenStream> {
    let ItemFn { attrs, vis, sig: inner, block, .. } = parse2::<ItemFn>(input)?;
    let (mut outer, mut arguments) = (inner.clone(), Vec::new());
    for (index, input) in outer.inputs.iter_mut().enumerate() {
        if let FnArg::Typed(typed) = &*input {
            let (name, kind) = (format_ident!("__perfgate_{}", index), &typed.ty);
            *input = parse_quote!(#name: #kind);
            arguments.push(name);
        }
    }
    let generics = inner.generics.params.iter().filter_map(|parameter| match parameter {
        GenericParam::Type(it) => Some(&it.ident),
        GenericParam::Const(it) => Some(&it.ident),
        _ => None,
    });
    let name = &inner.ident;
    Ok(quote! {
        #(#attrs)* #vis #outer {
            #[inline(never)]
            #inner #block
            HARNESS::perfgate_shim::start(());
            let result = #name::<#(#generics),*>(#(::std::hint::black_box(#arguments)),*);
            ::std::hint::black_box(&result);
            HARNESS::perfgate_shim::stop();
            result
        }
    })
}
