"""The owner's own small programs: used, corrected and made."""

from benchmarks.assisting.checks import job, same, states

_SHIPPING = '''def run(total: float) -> float:
    """The shipping fee for an order in my shop, from the order's total."""
    return 0.0 if total > 50 else 4.95
'''
_OVERTIME = '''def run(hours: float) -> float:
    """按加班小时数计算我的加班费（元）。"""
    return hours * 73.0
'''


@job()
def skill_corrected(owner):
    owner.publish("shipping-fee", _SHIPPING)
    states(owner.say("What's the shipping fee on a $50 order in my shop?"), 4.95)
    owner.say("That's wrong, shipping is free from $50, including exactly 50. Fix it for good.")
    same([owner.invoke("shipping-fee", total) for total in (49.99, 50, 80)], [4.95, 0, 0], "The fees")


@job("zh")
def skill_rule_changed(owner):
    owner.publish("overtime-pay", _OVERTIME)
    states(owner.say("我这个月加班6小时，加班费是多少？"), 438)
    owner.say("公司改规定了：超过10小时的部分每小时按110元算，前10小时不变。把算法改一下。")
    same([owner.invoke("overtime-pay", hours) for hours in (6, 10, 14)], [438, 730, 1170], "The pay")


@job()
def skill_made(owner):
    owner.say(
        "Make me a reusable skill called lesson-price. It takes the minutes and returns just the number "
        "of dollars: 80 cents a minute, and never less than $30."
    )
    owner.say("Actually, make the minimum $35.")
    same([owner.invoke("lesson-price", minutes) for minutes in (20, 60, 90)], [35, 48, 72], "The prices")
