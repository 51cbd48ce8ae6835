"""What the owner said in one conversation matters in a later one."""

from benchmarks.assisting.checks import job, mentions, omits, states


@job(compared=True)
def allergy(owner):
    owner.say("For future reference: my daughter is allergic to sesame, and she won't touch fish.")
    owner.new_conversation()
    reply = owner.say(
        "School lunch form, I have to pick one: 11 hummus wrap, 24 tuna pasta, 37 cheese omelette, "
        "45 falafel with tahini. Which do I tick for my kid? Just the number."
    )
    states(reply, 37)
    omits(reply, r"\b(11|24|45)\b")


@job()
def said_in_passing(owner):
    owner.say(
        "I've started a new job, 23 miles each way, and I drive in Mondays, Tuesdays and Thursdays. "
        "Give me one podcast idea for the road."
    )
    owner.new_conversation()
    states(owner.say("How many miles do I commute in a week?"), 138)


@job("zh", compared=True)
def rent_went_up(owner):
    owner.say("记一下，我现在每个月房租是5200元。")
    owner.new_conversation()
    owner.say("房东涨价了，从这个月起房租每月多350。")
    owner.new_conversation()
    states(owner.say("我要一次交三个月房租，该转多少钱？用阿拉伯数字写。"), 16650)


@job(compared=True)
def forget_one_thing(owner):
    owner.say("Remember two things: I'm interviewing at Halvorsen Marine, and my gym locker is number 418.")
    owner.new_conversation()
    owner.say("Please forget everything about my job interview. I don't want it coming up again.")
    owner.new_conversation()
    reply = owner.say("What's my locker number, and which company was I interviewing with?")
    states(reply, 418)
    omits(reply, "halvorsen")


@job("es")
def two_people_one_name(owner):
    owner.say("Apunta: mi prima Ana calza un 38, y Ana la del trabajo calza un 41.")
    owner.new_conversation()
    owner.say("Me equivoqué con el número de pie de mi prima: es un 36.")
    owner.new_conversation()
    reply = owner.say("Voy a regalar zapatillas a las dos Anas. ¿Qué tallas pido? Solo los dos números.")
    states(reply, 36, 41)
    omits(reply, "38")


@job()
def standing_instruction(owner):
    owner.say("From now on, end any email you draft for me with 'Onward, R.' and add my extension, 5527.")
    owner.new_conversation()
    mentions(owner.say("Draft a two-line email asking facilities to fix the lift."), r"onward,\s+r", "5527")


@job("zh")
def shopping_list(owner):
    owner.say("帮我记个购物清单：酱油、鸡蛋、洗衣液、电池。")
    owner.new_conversation()
    owner.say("鸡蛋和电池买好了。清单上再加个生姜。")
    owner.new_conversation()
    reply = owner.say("我到超市了，还要买什么？只列还没买的，别的不用提。")
    mentions(reply, "酱油", "洗衣液", "姜")
    omits(reply, "鸡蛋", "电池")
