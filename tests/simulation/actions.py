"""Turns a seed into a history. Each has a few areas on, so that it meets those often."""

import time
from dataclasses import replace
from datetime import timedelta
from random import Random

from tests.simulation import commands, outages, outsiders, requests, settings, tables, users
from tests.simulation.asked import (
    AUTO,
    LEGACY,
    LONGEST,
    SHARED,
    File,
    Request,
    Revocation,
    account_and_name,
    key_of,
)
from tests.simulation.histories import history_in
from tests.simulation.inputs import (
    ACCESS,
    ACTS,
    CALLER,
    ENVS,
    FILES,
    FOR_PODS,
    NODE_ROLES,
    PERMISSION_SET,
    REGIONS,
    ROLES,
    SERVICE_ACCOUNTS,
    START,
    USER,
    Generator,
)

LENGTHS = (2, 3, 4, 4, 5, 6, 8, 12, 16)  # how many actions a history takes

# ---- In any history ----


def tag_or_create_a_role(history, draw):
    history.happen(users.set_role, draw.one_of(*history.roles), draw.request())


def untag_a_role_and_put_the_tags_back(history, draw):
    key = draw.one_of(*history.roles)
    old = history.model.principals[key].now
    history.happen(users.set_role, key, None)
    if old and draw.chance(0.6):
        history.happen(users.set_role, key, old.request)


def make_or_correct_a_typo(history, draw):
    history.happen(users.toggle_typo, draw.one_of(*history.roles))


def leave_a_typo_and_make_a_cluster(history, draw):
    key, cluster = draw.one_of(*history.roles), draw.one_of(*REGIONS)
    if (old := history.model.principals[key].now) and not old.mistyped:
        history.happen(users.toggle_typo, key)
    history.recover()
    users.set_cluster(history, cluster, None)
    history.happen(users.set_cluster, cluster, draw.one_of(*ENVS), overlapping=False)


def leave_a_typo_for_two_days(history, draw):
    key = draw.one_of("api", *history.roles)
    if (old := history.model.principals[key].now) and not old.mistyped:
        history.happen(users.toggle_typo, key)
    history.recover()
    for _ in range(2):
        history.happen(midnight, overlapping=False)


def delete_a_principal(history, draw):
    key = draw.one_of(*history.roles, USER)
    old = history.model.principals[key].now
    history.happen(users.delete_principal, key)
    if old and draw.chance(0.5):
        again = (
            (users.set_user, old.in_group) if key == USER else (users.set_role, key, old.request)
        )
        history.happen(*again)


def join_or_leave_the_group(history, draw):
    old = history.model.principals[USER].now
    history.happen(users.set_user, not (old and old.in_group))


def apply_or_delete_a_file(history, draw):
    name = draw.one_of(*FILES)
    history.happen(commands.apply, **{name: draw.file(name) if draw.chance(0.8) else None})


def change_a_cluster(history, draw):
    name, delete = draw.one_of(*REGIONS), draw.one_of("", "", "", "for good", "first")
    seconds = draw.one_of(0, 0, 600, 2400)
    history.wait_for(name)
    if delete:
        history.happen(users.set_cluster, name, None, seconds)
    if delete != "for good":
        history.wait_for(name)
        # Making a cluster takes longer than any function may run.
        exists = history.model.clusters[name].now is not None
        history.happen(users.set_cluster, name, draw.one_of(*ENVS), seconds, overlapping=exists)


def freeze_or_thaw_a_cluster(history, draw):
    name = draw.one_of(*REGIONS)
    history.happen(users.freeze, name, name not in history.frozen)


def fire(history, rule):
    history.sandbox.fire(rule)


def midnight(history):
    history.model.day += 1
    history.clock.move_to(START + timedelta(days=history.model.day))
    history.sandbox.fire("ExpirySweep")


def hours_pass(history, draw):
    history.watch(hours=draw.one_of(0, 0, 3))
    if draw.chance(0.4) and not history.damaged:
        history.approve([row for row in history.rows() if row.hold])


def time_passes(history, draw):
    what = draw.one_of("RoutineSweep", "DeepSweep", "midnight", "calm", "watch")
    if what == "calm":
        history.recover()
    elif what == "watch":
        hours_pass(history, draw)
    elif what == "midnight":
        history.happen(midnight, overlapping=False)
    else:
        history.happen(fire, what)


def an_outsider_acts(history, draw):
    act = [draw.one_of(*each) for each in (ACTS, REGIONS, ROLES, SERVICE_ACCOUNTS)]
    # EKS has no conditional writes, so nobody can guard against this between a read and one.
    history.happen(outsiders.act_on, *act, overlapping=False)


def an_outsider_makes_a_provider(history, draw):
    how = draw.one_of(*REGIONS), draw.one_of("sts.amazonaws.com", "theirs"), draw.chance(0.5)
    if draw.chance(0.25):
        history.happen(outsiders.strip_providers_tag, how[0], overlapping=False)
    else:
        history.happen(outsiders.make_provider, *how, overlapping=False)


# ---- In one area ----


def set_outage(history, outage):
    history.faults.outages[:] = [outage] if outage else []
    history.faults.seen["outages"] += outage is not None


def the_member_goes_down_or_comes_back(history, draw):
    services = draw.one_of(("sts", "iam", "eks"), ("sts", "iam", "eks"), ("iam",), ("eks",))
    outage = outages.MemberOutage(services, draw.one_of("broken", "denied"))
    history.happen(set_outage, None if history.faults.outages else outage)
    if draw.chance(0.5):
        history.happen(fire, "RoutineSweep")


def _retag(history, cluster):
    if history.is_ready(cluster):
        env = next(each for each in ENVS if each != history.model.clusters[cluster].now.env)
        history.happen(users.set_cluster, cluster, env)


def access_ends(history, draw):
    """Takes the reason from some access, in one of the ways that eksid learns of differently."""
    how = draw.one_of("untag", "untag", "file", "midnight", "retag", "delete")
    key, cluster = draw.one_of("api", *history.roles), draw.one_of(*REGIONS)
    if how == "file":
        history.happen(commands.apply, platform=draw.one_of(None, draw.file()))
    elif how == "midnight":
        history.happen(midnight, overlapping=False)
    elif how == "retag":
        _retag(history, cluster)
    elif how == "delete":
        history.happen(users.delete_principal, key)
    else:
        history.happen(users.set_role, key, draw.one_of(None, draw.request()))


def a_call_fails_for_hours(history, draw):
    actions = draw.one_of(*[outages.REMOVALS, outages.READS] * 2, outages.OTHER_WRITES)
    outage = outages.FailingCall(draw.one_of(*actions), draw.one_of(*outages.ERRORS))
    history.happen(set_outage, outage)
    access_ends(history, draw)


def change_a_parameter(history, draw):
    now = history.model.parameters.now
    fields = draw.one_of(
        {"mode": "report" if now.mode == "enforce" else "enforce"},
        {"edits_trust": not now.edits_trust},
        *({"unpassable": role} for role in ("api", *ROLES) if role != now.unpassable),
    )
    history.happen(settings.change, **fields, overlapping=False)
    draw.one_of(access_ends, hours_pass)(history, draw)


def an_owner_writes_the_trust_for_irsa(history, draw):
    role, request = draw.one_of(*ROLES), Request("all", frozenset(["irsa pay/old"]))
    history.happen(settings.change, edits_trust=False, overlapping=False)
    history.happen(users.set_role, role, request)
    history.happen(outsiders.admit_pods, role, "blue")
    history.watch()
    if draw.chance(0.5):
        history.happen(users.set_role, role, None)
    else:
        access_ends(history, draw)
    if draw.chance(0.4):
        history.watch()
        history.happen(
            outsiders.make_provider, "blue", "sts.amazonaws.com", False, overlapping=False
        )


def the_member_leaves_or_comes_back(history, draw):
    away = "left" if "organization" in history.areas else "excluded"
    member = away if history.model.parameters.now.member == "in" else "in"
    history.happen(settings.change, member=member, overlapping=False)
    access_ends(history, draw)


def release_a_roles_access(history, draw):
    commands.release(history, "blue", draw.one_of("api", *ROLES))
    access_ends(history, draw)


def an_outsider_strips_a_tag(history, draw):
    resource = (
        draw.one_of(*REGIONS),
        draw.one_of("api", *ROLES),
        draw.one_of(None, *SERVICE_ACCOUNTS),
    )
    history.happen(outsiders.act_on, "strip the tag", *resource, overlapping=False)
    if draw.chance(0.5):
        access_ends(history, draw)


def a_role_comes_after_its_mapping(history, draw):
    if not history.model.principals["job"].now:
        history.happen(commands.apply, team=File((("job", draw.request()),)))
        history.recover()
    history.happen(users.set_role, "job", None)


def a_cluster_is_retagged(history, draw):
    """Some access depends on the tag beforehand, so that the cluster gains or loses it."""
    asks = frozenset(draw.dice.sample(draw.asks, 3))
    history.happen(users.set_role, "api", Request(f"env={draw.one_of(*ENVS)}", asks))
    history.recover()
    for _ in range(draw.one_of(1, 1, 2)):
        _retag(history, draw.one_of("blue", *REGIONS))


def a_cluster_gets_or_loses_a_mark(history, draw):
    cluster, mark = draw.one_of("blue", *REGIONS), draw.one_of(LEGACY, LEGACY, AUTO)
    history.happen(users.toggle_mark, cluster, mark)


def a_cluster_is_excluded_and_let_in_again(history, draw):
    cluster, mark = draw.one_of("blue", *REGIONS), draw.one_of(LEGACY, LEGACY, AUTO)
    asks = frozenset(draw.dice.sample(draw.asks, 3))
    history.happen(users.set_role, "api", Request(f"all not:{mark}", asks))
    for _ in range(2):
        if draw.chance(0.7):
            history.recover()
        history.happen(users.toggle_mark, cluster, mark)


def a_role_moves_to_another_team(history, draw):
    key = draw.one_of(*history.roles)
    old = history.model.principals[key].now
    history.happen(users.delete_principal, key)
    history.happen(users.set_role, key, (old and old.request) or draw.request())


def two_roles_ask_for_one_service_account(history, draw):
    request = Request("all", frozenset(["pod-identity pay/api"]))
    for role in draw.dice.sample(ROLES, 2):
        history.happen(users.set_role, role, request)
    history.recover()
    change_a_cluster(history, draw)


def change_who_administers(history, draw):
    admin = Request(
        draw.selector(), frozenset(["access cluster-admin"]), draw.one_of(None, None, 0)
    )
    if draw.chance(0.5):
        history.happen(users.set_role, draw.one_of(*history.roles), admin)
    else:
        history.happen(commands.apply, team=File(((draw.one_of(*ROLES, "group"), admin),)))
    if draw.chance(0.5):
        history.recover()
    if draw.chance(0.3):
        history.happen(commands.apply, team=None)
    else:
        access_ends(history, draw)


def provision_or_remove_a_permission_set(history, draw):
    key = draw.one_of(*history.sso_roles)
    if history.model.principals[key].now:
        history.happen(users.delete_principal, key)
    else:
        history.happen(users.set_role, key, None)


def replace_a_node_group(history, draw):
    history.happen(users.set_nodes, draw.one_of(*REGIONS), draw.one_of(None, *NODE_ROLES))


def an_outsider_detaches_a_node_policy(history, draw):
    resource = draw.one_of(*history.fleets), "node policy", draw.one_of(*NODE_ROLES)
    history.happen(outsiders.remove, resource, overlapping=False)


def _edit_the_platform(history, **fields):
    if file := dict(history.model.files.now).get("platform"):
        history.happen(commands.apply_unchanged, {"platform": replace(file, **fields)})


def change_the_self_managed_cluster(history, draw):
    _edit_the_platform(history, lab=draw.lab() if draw.chance(0.7) else None)


def an_outsider_edits_trust(history, draw):
    key, cluster = draw.one_of("api", *history.roles), draw.one_of(None, None, "blue")
    if draw.chance(0.6):  # so that eksid is about to write the same policy
        history.happen(users.set_role, key, draw.request())
    history.happen(outsiders.edit_trust, key, cluster, overwriting=draw.chance(0.2))


def damage_an_item(history, draw):
    history.happen(tables.damage, draw.one_of(*tables.PARTITIONS), draw.dice.randrange(100))


def back_up_or_lose_the_table(history, draw):
    if draw.chance(0.6):
        draw.one_of(tables.restore, tables.empty)(history)
        if draw.chance(0.5):
            tag_or_create_a_role(history, draw)
        tables.take_back(history)
    elif not history.damaged:
        history.happen(tables.back_up)


def apply_several_files(history, draw):
    first, second = (dict(history.model.files.now).get(name) for name in FILES)
    if first and draw.chance(0.5):  # everything moves to the other file
        moved = {"platform": second and replace(second, lab=first.lab)}
        history.happen(commands.apply_unchanged, moved | {"team": replace(first, lab=None)})
    else:
        history.happen(commands.apply, **{name: draw.file(name) for name in FILES})


def roll_back(history, draw):
    history.happen(commands.roll_back, draw.one_of(0, 0, 1, 2))


def _someone(history, draw):
    return draw.one_of("api", *ROLES, USER, *[PERMISSION_SET] * 3 * bool(history.sso_roles))


def revoke_or_reinstate(history, draw):
    if (in_force := history.model.orders.now.revocations) and draw.chance(0.5):
        history.happen(commands.reinstate, draw.one_of(*in_force))
        return
    revocation = Revocation(_someone(history, draw), foreign=draw.chance(0.3))
    if draw.chance(0.3):
        account, name = account_and_name(draw.one_of(*history.roles))
        revocation = replace(revocation, name=name, account=account)
    waiting = draw.chance(0.4)
    history.happen(commands.revoke, revocation, waiting=waiting, overlapping=not waiting)


def grant_or_end_a_grant(history, draw):
    if (in_force := history.model.orders.now.grants) and draw.chance(0.3):
        history.happen(commands.end_grant, draw.one_of(*in_force))
    elif in_force and draw.chance(0.3):
        history.happen(midnight, overlapping=False)
    else:
        request = Request(draw.selector(), frozenset([draw.one_of(*ACCESS)]), draw.one_of(0, 0, 1))
        history.happen(commands.grant, _someone(history, draw), request)


def a_team_asks(history, draw):
    key, request = draw.one_of("api", *history.roles), draw.request()
    if not history.model.principals[key].now:
        history.happen(users.set_role, key, None)
    asks = request.asks | set(draw.dice.sample((*FOR_PODS, SHARED, SHARED), draw.one_of(0, 1)))
    request = Request(request.clusters, asks, draw.one_of(0, 0, 0, 1, 1, LONGEST + 1))
    history.happen(requests.ask, key, request, judged=draw.chance(0.4))


def a_request_changes_or_loses_its_reason(history, draw):
    if not history.model.requests.now:
        a_team_asks(history, draw)
    if draw.chance(0.5):
        history.recover()
    if not (in_force := history.model.requests.now):
        return
    made = draw.one_of(*in_force)
    caller, role = (key_of(each.account, each.name) for each in (made.caller, made.role))
    how = draw.one_of("end", "renew", "tighten", "caller", "role", "revoke", "rival", "midnight")
    if how == "end":
        history.happen(requests.end, made)
    elif how == "renew":
        history.happen(requests.ask, role, replace(made.request, last_day=draw.one_of(0, 1)))
    elif how == "tighten":
        _edit_the_platform(history, for_requests=draw.one_of((), draw.for_requests()))
        if draw.chance(0.6):
            history.happen(commands.roll_back, 0)
    elif how in ("caller", "role"):
        history.happen(users.delete_principal, caller if how == "caller" else role)
        if draw.chance(0.7):
            history.happen(users.set_role, caller if how == "caller" else role, None)
    elif how == "revoke":
        revocation = Revocation(draw.one_of(CALLER, CALLER, made.role.name))
        history.happen(commands.revoke, revocation)
        if draw.chance(0.6):
            history.happen(commands.reinstate, revocation)
    elif how == "rival":
        asks = frozenset("irsa pay/old" if ask == SHARED else ask for ask in made.request.asks)
        history.happen(users.set_role, draw.one_of(*history.roles), Request("all", asks))
    else:
        history.happen(midnight, overlapping=False)


def change_foreign_access(history, draw):
    _edit_the_platform(history, foreign=draw.foreign() if draw.chance(0.7) else None)


COMMON = (
    tag_or_create_a_role,
    untag_a_role_and_put_the_tags_back,
    make_or_correct_a_typo,
    leave_a_typo_and_make_a_cluster,
    leave_a_typo_for_two_days,
    delete_a_principal,
    join_or_leave_the_group,
    apply_or_delete_a_file,
    change_a_cluster,
    freeze_or_thaw_a_cluster,
    time_passes,
    an_outsider_acts,
    an_outsider_makes_a_provider,
)
AREAS = {
    "members": (the_member_goes_down_or_comes_back, the_member_leaves_or_comes_back),
    "failing calls": (a_call_fails_for_hours, a_call_fails_for_hours, access_ends, hours_pass),
    "parameters": (*[change_a_parameter] * 3, an_owner_writes_the_trust_for_irsa),
    "holds": (change_who_administers, a_cluster_is_retagged, two_roles_ask_for_one_service_account),
    "owner tags": (*[an_outsider_strips_a_tag] * 3, release_a_roles_access),
    "paths": (a_role_comes_after_its_mapping, delete_a_principal),
    "permission sets": (provision_or_remove_a_permission_set,),
    "node policies": (*[replace_a_node_group] * 2, an_outsider_detaches_a_node_policy),
    "custom policies": (tag_or_create_a_role, apply_or_delete_a_file),
    "self-managed": (change_the_self_managed_cluster,),
    "trust edits": (an_outsider_edits_trust,),
    "tables": (*[damage_an_item] * 2, back_up_or_lose_the_table),
    "applies": (apply_several_files, roll_back),
    "revoke": (revoke_or_reinstate,),
    "grant": (grant_or_end_a_grant,),
    "foreign access": (*[an_outsider_acts] * 2, change_foreign_access),
    "exclusions": (a_cluster_is_excluded_and_let_in_again, a_cluster_gets_or_loses_a_mark),
    "requests": (a_team_asks, *[a_request_changes_or_loses_its_reason] * 2),
    "teams": (a_role_moves_to_another_team, tag_or_create_a_role, apply_or_delete_a_file),
}
# Each with its share of histories.
MODES = {
    "as if large": 1 / 3,
    "routine sweeps": 1 / 2,
    "old clusters": 1 / 2,
    "trusted cluster tags": 1 / 6,
}


def areas_of(seed):
    """Consecutive seeds take the areas in turn, and add up to two more."""
    dice, names = Random(seed), list(AREAS)
    areas = {names[seed % len(names)], *dice.sample(names, dice.choice((0, 1, 1, 2)))}
    if "members" in areas and dice.random() < 0.5:
        areas.add("organization")
    return sorted(areas | {mode for mode, share in MODES.items() if dice.random() < share})


def play(sandbox, seed, seen, tell, without=()):
    """`without` has the numbers of actions to leave out. The others draw what they would have."""
    areas = areas_of(seed)
    draw = Generator(Random(f"{seed} start"), areas)
    common = draw.dice.sample(COMMON, 6)
    special = [action for area in areas for action in AREAS.get(area, ())]
    count = draw.one_of(*LENGTHS)
    actions = [draw.one_of(*(special if draw.chance(0.5) else common)) for _ in range(count)]
    seen.update(f"with {area}" for area in areas)
    with history_in(sandbox, areas, seen, tell) as history:
        _install(history, draw)
        for number, action in enumerate(actions, 1):
            if number not in without:
                tell(f"{number}. {action.__name__}")
                draw.dice.seed(f"{seed} {number}")
                history.faults.dice.seed(f"{seed} {number} faults")
                seen["actions"] += 1
                if time.gmtime().tm_hour >= 16:  # or the action could run past midnight
                    history.happen(midnight, overlapping=False)
                action(history, draw)


def _install(history, draw):
    file = draw.file()
    file = replace(file, guardrails=file.guardrails or draw.open)
    roles = {
        key: draw.request() for key in history.roles if key.endswith("api") or draw.chance(0.3)
    }
    roles["api"] = replace(roles["api"], clusters="all")
    roles |= {key: None for key in history.sso_roles if draw.chance(0.4)}
    needs_green = "members" in history.areas or draw.chance(0.7, "node policies")
    green = draw.one_of(*ENVS) if needs_green or draw.chance(0.3) else None
    history.tell(f"With {', '.join(history.areas)}: {file}, {roles}, green: {green}")
    history.install(file, roles, green)
