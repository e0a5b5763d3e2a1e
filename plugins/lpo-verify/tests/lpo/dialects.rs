//! PNML in the forms that tools give it.

use std::path::Path;

use weir_lpo_verify::net::{Marking, Net};
use weir_lpo_verify::read;

use crate::logs::assert_verdicts;
use crate::{COMPANY, net, pn, refusal};

fn pnml(content: &str) -> String {
    format!("<pnml><net id='n'>{content}</net></pnml>")
}

/// Arcs such as `p t, t q`.
fn arcs(pairs: &str) -> String {
    let arc = |pair: &str| format!("<arc id='a' source='{}'/>", pair.trim().replace(' ', "' target='"));
    pairs.split(',').map(arc).collect()
}

/// The initial marking, and each transition as `p -name-> 2q`, with a silent one's name in brackets.
fn describe(net: &Net) -> Vec<String> {
    let side = |marking: &Marking| {
        let term = |(place, n): (usize, i64)| {
            format!("{}{}", if n > 1 { n.to_string() } else { String::new() }, net.places[place].id)
        };
        marking.iter().map(term).collect::<Vec<_>>().join("+")
    };
    let transitions = net.transitions.iter().map(|t| {
        let name = if t.role.is_silent() { format!("({})", t.name) } else { t.name.clone() };
        format!("{} -{name}-> {}", side(&t.preset), side(&t.postset))
    });
    [side(&net.initial)].into_iter().chain(transitions).collect()
}

#[test]
fn pages_and_references_make_one_net_and_parallel_arcs_add_up() {
    let content = format!(
        "<page id='1'><place id='p'><initialMarking><text> 2000 </text></initialMarking></place><place id='q'/></page>
         <page id='2'><page id='3'><referencePlace id='r2' ref='r1'/><referencePlace id='r1' ref='p'/>
         <transition id='t'/>{}</page></page>",
        arcs("r2 t, p t, t q")
    );
    assert_eq!(describe(&net(&pnml(&content))), ["2000p", "2p -t-> q"]);
}

#[test]
fn pipe_writes_values_and_lists_of_colours() {
    let content = "<place id='p'><initialMarking><value>Default,3,Red,0</value></initialMarking><capacity><value>0</value></capacity></place>
        <transition id='t'><name><value>go</value></name><priority><value>1</value></priority></transition>
        <arc id='a' source='p' target='t'><inscription><value>2</value></inscription><type value='normal'/></arc>";
    assert_eq!(describe(&net(&pnml(content))), ["3p", "2p -go-> "]);
}

#[test]
fn prom_5_labels_by_log_event_and_leaves_the_source_unmarked() {
    let content = r"<place id='i'/><place id='p'/><place id='o'/>
        <transition id='1'><name><text>t1</text></name><toolspecific><logevent><name>Pay\nbill</name></logevent></toolspecific></transition>
        <transition id='2'><name><text>t2</text></name><toolspecific tool='ProM'/></transition>";
    let net = net(&pnml(&(content.to_owned() + &arcs("i 1, 1 p, p 2, 2 o"))));
    assert_eq!(describe(&net), ["i", "i -Pay bill-> p", "p -(t2)-> o"]);
    let two_sources = crate::net(&pnml(&(content.to_owned() + &arcs("i 1, p 2, 1 o, 2 o"))));
    assert_eq!(describe(&two_sources)[0], "i+p");
}

#[test]
fn prom_6_marks_silent_transitions_and_lists_final_markings() {
    let content = format!(
        "<page id='g'><place id='i'><initialMarking><text>1</text></initialMarking></place><place id='p'/><place id='o'/>
         <transition id='1'><name><text>a+complete</text></name><toolspecific activity='a+complete'/></transition>
         <transition id='2'><name><text>skip</text></name><toolspecific activity='$invisible$'/></transition>
         <transition id='3'><name><text>b+complete</text></name></transition>{}</page>
         <finalmarkings><marking><place idref='i'><text>0</text></place><place idref='p'><text>1</text></place></marking>
         <marking><place idref='o'><text>2</text></place></marking></finalmarkings>",
        arcs("i 1, 1 p, p 3, 3 o, i 2, 2 o, 2 o")
    );
    assert_eq!(describe(&net(&pnml(&content))), ["i", "i -a-> p", "i -(skip)-> 2o", "p -b-> o"]);
    assert_verdicts(&pnml(&content), &[("fits", "a"), ("incomplete", "a b")]);
}

#[test]
fn woped_sub_processes_replace_their_transition() {
    let content = format!(
        "<place id='i'/><place id='o'/><transition id='sub'/>{}
         <page id='sub'><net><place id='i'/><place id='p'/><place id='o'/><transition id='a'/><transition id='b'/>{}</net></page>",
        arcs("i sub, sub o"),
        arcs("i a, a p, p b, b o")
    );
    assert_eq!(describe(&net(&pnml(&content))), ["i", "i -a-> p", "p -b-> o"]);
}

#[test]
fn a_nameless_transition_among_named_ones_is_silent_and_a_zero_marking_stays_zero() {
    let content = "<place id='p'><initialMarking><text>0</text></initialMarking></place>
        <transition id='1'><name><text>a</text></name></transition><transition id='2'/>";
    assert_eq!(describe(&net(&pnml(&(content.to_owned() + &arcs("p 1, p 2"))))), ["", "p -a-> ", "p -(2)-> "]);
}

#[test]
fn a_final_marking_is_inferred_only_from_a_single_sink() {
    assert_eq!(net(COMPANY).finals.len(), 1);
    let two_sinks = pn("a,b,c", "i 1,p,x,y", "i a,a p,p b,p c,b x,c y");
    assert!(net(&two_sinks).finals.is_empty());
    assert_verdicts(&two_sinks, &[("fits", "a"), ("incomplete", "a:1-"), ("violates", "b")]);
}

#[test]
fn encodings_are_told_by_their_mark_or_declaration() {
    let text = |encoding| format!("<?xml version='1.0' encoding='{encoding}'?>{}", pnml("<transition id='prüfen'/>"));
    let latin: Vec<u8> = text("ISO-8859-1").chars().map(|c| c as u8).collect();
    let wide: Vec<u8> = format!("\u{feff}{}", text("UTF-8")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [latin, wide, format!("\u{feff}{}", text("ISO-8859-1")).into(), text("utf-16").into()] {
        assert_eq!(read::net(Path::new("model"), &bytes, None).unwrap().transitions[0].name, "prüfen");
    }
    let broken = read::nets(Path::new("model"), b".type pn\n.transitions\npr\xfcfen").unwrap_err();
    assert_eq!(broken.to_string(), "model: the text is neither UTF-8 nor UTF-16; save it as UTF-8");
}

#[test]
fn what_a_place_transition_net_cannot_express_is_refused_by_name() {
    for (element, feature) in [
        ("<arc id='it' source='p' target='t' type='inhibitor'/>", "inhibitor"),
        ("<arc id='it' source='p' target='t'><type value='inhibitor'/></arc>", "inhibitor"),
        ("<arc id='it' source='p' target='t'><type><text>reset</text></type></arc>", "reset"),
        ("<arc id='it' source='p' target='t'><arctype><text>read</text></arctype></arc>", "read"),
        ("<arc id='it' source='p' target='t'><hlinscription/></arc>", "coloured"),
        ("<transportArc id='it'/>", "timed"),
        ("<place id='it'><initialMarking><value>Default,0,Red,2</value></initialMarking></place>", "`Red`"),
        ("<place id='it'><capacity><value>3</value></capacity></place>", "capacity"),
        ("<transition id='it' guard='amount &gt; 3'/>", "guard"),
        ("<transition id='it'><type><text>XOR</text></type></transition>", "XOR"),
        ("<transition id='it'><priority><value>2</value></priority></transition>", "priority"),
    ] {
        let message = refusal(&pnml(&format!("<place id='p'/><transition id='t'/>\n{element}")));
        assert!(message.starts_with("model:2: ") && message.contains("`it`") && message.contains(feature), "{message}");
    }
}

#[test]
fn faults_are_named() {
    let with = |content: &str| refusal(&pnml(&format!("<place id='p'/><transition id='t'/>{content}")));
    assert_eq!(with(&arcs("p u")), "model:1: arc `a` from `p` to `u` dangles: there is no place or transition `u`");
    assert!(with(&arcs("p p")).ends_with("joins two places"));
    assert!(with("<place id='t'/>").ends_with("repeats the id `t`"));
    assert!(with("<referencePlace id='r' ref='r'/>").ends_with("refers to `r`, which leads nowhere"));
    assert!(
        with("<place id='q' initialMarking='-1'/>").ends_with("`q` has `-1` where a whole number of tokens belongs")
    );
    assert!(with("<place id='q' initialMarking='1,000'/>").contains("`q` has `1,000` where"));
    assert!(with("<place id='q' initialMarking='99999999999999999999'/>").contains("place `q` overflows"));
    assert!(
        refusal(&pn("t", "p", "p t 1000000000000000000,p t")).starts_with("model:8: arc from `p` to `t` overflows")
    );
    assert!(refusal(".type pn\n.arks\n").starts_with("model:2: expected one of .transitions, .places, .arcs"));
    assert!(refusal("<pnml><net>").contains("not well-formed XML"));
    assert!(refusal("case,activity").contains("expected PNML, BPMN"));
}
