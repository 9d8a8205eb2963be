"""Recognise English verbs, and inflect them."""

import re

_IRREGULAR_PAST: dict[str, str] = dict(
    re.findall(
        r"(\w+):(\w+)",
        """be:was begin:began bend:bent bind:bound blow:blew break:broke bring:brought build:built buy:bought
        cast:cast catch:caught choose:chose come:came creep:crept cut:cut dig:dug do:did draw:drew drink:drank
        drive:drove eat:ate fall:fell feed:fed feel:felt find:found fly:flew forget:forgot freeze:froze get:got
        give:gave go:went grind:ground grow:grew hang:hung have:had hear:heard hide:hid hit:hit hold:held keep:kept
        kneel:knelt lay:laid lead:led leave:left let:let lie:lay light:lit lose:lost make:made meet:met pay:paid
        put:put quit:quit read:read ride:rode ring:rang rise:rose run:ran say:said see:saw seek:sought sell:sold
        send:sent set:set shake:shook shine:shone shoot:shot shut:shut sing:sang sink:sank sit:sat sleep:slept
        slide:slid speak:spoke speed:sped spin:spun split:split spread:spread stand:stood stick:stuck strike:struck
        sweep:swept swim:swam swing:swung take:took teach:taught tear:tore tell:told think:thought throw:threw
        wake:woke wind:wound withdraw:withdrew write:wrote
        cancel:cancelled control:controlled emit:emitted equip:equipped label:labelled level:levelled
        patrol:patrolled signal:signalled submit:submitted transfer:transferred transmit:transmitted
        travel:travelled""",
    )
)
_REGULAR_VERBS = frozenset(
    re.findall(
        r"\w+",
        """add adjust advance aim alert align announce answer apply approach ascend ask attach back beep blink boil
        brake brew call capture carry change charge check chime clamp clean clear climb close collect connect cook cool
        count cover crouch dance deliver deploy descend detach detect dim disable disarm disconnect dispense display
        dive dock drain drill drop dry dump eject empty enable engage enter escort exit explore extend face fasten fetch
        fill finish flash flip flush fold follow grab grasp greet grip guide halt hand harvest heat hoist honk hover
        identify insert inspect jump land launch lift list listen load lock log look lower mark measure mix mop move mow
        nod offer open pack paint park pause photograph pick place plant play plug point polish pour press print probe
        pull pump push raise reach record release remove report resume retract return reverse rinse roll save scan
        scoop screw scrub seal search select serve show snap sort spray stack start stay steer step stir stop store stow
        survey switch tilt touch tow trace track trim turn twist use vacuum visit wait walk wash water wave weigh weld
        wipe wrap zoom""",
    )
)
_PREFIX = re.compile("^(?:un|re)(?=...)")
_VERB_SUFFIX = re.compile(r"\w{3}(?:ate|i[sz]e|ify)")
# One syllable that ends in a single vowel and a consonant, which `-ed` doubles.
_SHORT_SYLLABLE = re.compile(r"(?:[^aeiou]|qu)*[aeiou][^aeiouwxy]")


def is_verb(word: str) -> bool:
    stems = {word, _PREFIX.sub("", word)}
    return any(stem in _IRREGULAR_PAST or stem in _REGULAR_VERBS for stem in stems) or bool(
        _VERB_SUFFIX.fullmatch(word[-6:])
    )


def to_past_tense(phrase: str) -> str:
    """Inflect the first word of the imperative `phrase`."""
    return re.sub(r"^[a-z]+\b", lambda match: _inflect_verb(match[0]), phrase)


def _inflect_verb(verb: str) -> str:
    if verb in _IRREGULAR_PAST:
        return _IRREGULAR_PAST[verb]
    if (stem := _PREFIX.sub("", verb)) != verb and is_verb(stem):
        return verb[:2] + _inflect_verb(stem)
    if _SHORT_SYLLABLE.fullmatch(verb):
        return f"{verb}{verb[-1]}ed"
    return re.sub("(?<=[^aeiou])y$", "i", verb).removesuffix("e") + "ed"
