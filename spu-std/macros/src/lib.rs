//! The attributes of `spu-std`, which documents them.

#![forbid(unsafe_code)]

use proc_macro::TokenStream;
use quote::quote;
use syn::{FnArg, ItemFn, ReturnType, Type, parse_macro_input};

/// Marks the function that the program starts in.
#[proc_macro_attribute]
pub fn entry(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    let function = parse_macro_input!(item as ItemFn);
    let name = &function.sig.ident;
    let words = [quote!(argp), quote!(envp)];
    let Some(words) = words.get(..function.sig.inputs.len()) else {
        let message = "the entry takes at most two arguments: the host's `argp` and `envp`";
        return syn::Error::new_spanned(&function.sig.inputs, message).into_compile_error().into();
    };
    let call = quote!(#name(#(::spu_std::Argument::from_word(#words)),*));
    let status = match &function.sig.output {
        ReturnType::Type(_, result) if matches!(**result, Type::Never(_)) => call,
        _ => quote!(::spu_std::Termination::status(#call).into()),
    };
    let exported = quote! {
        #function

        const _: () = {
            // A program for the host, such as a test of the crate, has a `main` of its own.
            #[cfg_attr(target_arch = "powerpc", unsafe(export_name = "main"))]
            #[allow(unused)]
            extern "C" fn __start(_id: u64, argp: u64, envp: u64) -> i32 {
                #status
            }
        };
    };
    exported.into()
}

/// Lets `spe_rt::Workers` run a function by its name.
#[proc_macro_attribute]
pub fn offload(arguments: TokenStream, item: TokenStream) -> TokenStream {
    parse_macro_input!(arguments as syn::parse::Nothing);
    let function = parse_macro_input!(item as ItemFn);
    let (name, symbol) =
        (&function.sig.ident, format!("spe_offload_{}", syn::ext::IdentExt::unraw(&function.sig.ident)));
    let mut types = function.sig.inputs.iter().filter_map(|input| match input {
        FnArg::Typed(parameter) => Some(&*parameter.ty),
        FnArg::Receiver(_) => None,
    });
    let Some(Type::Reference(syn::TypeReference { elem: parameters, .. })) = types.next() else {
        let message = "an offloaded function first takes a reference to its parameters, which may be `&()`";
        return syn::Error::new_spanned(&function.sig, message).into_compile_error().into();
    };
    let streams: Vec<_> = types.collect();
    let run = if streams.is_empty() { quote!(run_once) } else { quote!(run_tiles) };
    let arguments = streams.iter().map(|_| quote!(tile.next_stream()));
    let exported = quote! {
        #function

        const _: () = {
            use ::spu_std::offload::internal::{Entry, Layout};

            const STREAMS: &[Layout] = &[#(Layout::of::<#streams>()),*];

            #[cfg_attr(target_arch = "powerpc", used)]
            #[unsafe(export_name = #symbol)]
            static ENTRY: Entry = Entry::new::<#parameters>(STREAMS, |worker| {
                #[allow(unused_mut, unused_variables)]
                worker.#run(STREAMS, |parameters: &#parameters, mut tile| #name(parameters, #(#arguments),*))
            });
        };
    };
    exported.into()
}
