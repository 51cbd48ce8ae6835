"""Words that say nothing about a subject, and everyday words that share one."""

STOP_WORDS = """
a about above actually after again all also am an and any anything are aren as at be because been before
being below both but by bye can cannot could couldn d did didn do does doesn doing don done down during each
else etc even ever every few for from further get gets give gives go going good goodbye got great had has
hasn have haven having he hello her here hers hey hi him his how i if in into is isn it its just kindly know
let like ll lol lot m many may maybe me might mine more most much must my myself need nice no nor not now of
off oh ok okay on once one only or other our ours out over owner own please pls quite re really s said same
say says shall she should so some something sorry still such sure t tell than thank thanks that the their
theirs them then there these they thing things this those though through to too under until up us ve very
want was wasn we well were what whats when where whether which while who whom whose why will with won would
come comes coming yeah yep yes yet you your yours
"""

CHINESE_STOP_WORDS = """
为什么 怎么样 是不是 有没有 能不能 告诉我 什么 怎么 如何 哪里 哪个 多少 可以 一下 一个 这个 那个 这些 那些 我们
你们 他们 你好 您好 谢谢 再见 好的 请问 帮我 给我 现在 还是 就是 但是 因为 所以 如果 已经 没有
的 了 吗 呢 吧 啊 呀 嗯 哦 我 你 您 他 她 它 是 在 和 把 很 也 都 就 这 那 请 有 不
"""

TOPICS = """
weather forecast rain rainy snow sunny cloudy storm windy umbrella humid drizzle 天气 下雨 下雪 气温 预报 雨伞
temperature celsius fahrenheit degrees 温度 摄氏 华氏
currency exchange dollar euro yen yuan rupee sterling usd eur gbp jpy cny 汇率 货币 美元 欧元 日元 英镑 人民币
spend expense spent budget spending 支出 花费 开销 记账 预算
price cost cheap expensive 价格 价钱
bill invoice receipt 账单 发票
pay owe repay debt 付款 欠款
stock shares ticker equity 股票 股价
loan mortgage 贷款 房贷
length distance mile kilometre kilometer km metre meter inch feet foot cm 长度 距离 公里 英里
mass weight weigh kg kilo kilogram gram ounce lb lbs 重量 体重 公斤
volume litre liter gallon pint ml 体积
time clock timezone utc gmt 时间 时区 几点
date weekday monday tuesday wednesday thursday friday saturday sunday 日期 星期 几号
calendar meeting appointment agenda 日历 日程 会议 开会
remind reminder alarm timer 提醒 闹钟
todo task chore checklist 待办 任务
email mail inbox 邮件 邮箱
summarize summarise summary tldr gist shorten condense recap 总结 摘要 概括
translate translation 翻译
language english chinese french spanish german japanese 语言 英文 英语 中文
news headline rss feed blog 新闻 订阅
web website site url webpage link 网站 网页 链接
photo picture image pic jpg jpeg png 照片 图片
music song playlist album 音乐 歌曲
film movie cinema 电影
food eat meal dinner lunch breakfast cook recipe restaurant diet vegetarian vegan allergic allergy 吃 菜 饭 过敏
drink coffee tea beer wine 喝 咖啡 茶
travel trip flight holiday vacation hotel 旅行 旅游 航班 出差 酒店
car vehicle drive 汽车 开车
parcel package delivery shipment shipping courier 快递 包裹
buy purchase shop shopping groceries 购物 买
live home address reside moved hometown 住 地址 搬家
work job employer career profession occupation company 工作 公司 职业 上班
name called named nickname 名字 叫 姓名
birthday born age 生日 出生 年龄
wife husband spouse partner married 妻子 老婆 丈夫 老公
child children kid son daughter 孩子 儿子 女儿
mother mum mom 妈妈 母亲
father dad 爸爸 父亲
pet dog cat puppy kitten 宠物 狗 猫
doctor medicine medication health ill sick 医生 药 生病 健康
exercise workout gym fitness jog 运动 锻炼 健身 跑步
prefer preference favourite favorite love enjoy 喜欢 偏好
colour color 颜色
delete remove erase 删除
search find lookup 搜索 查找
calculate compute arithmetic math maths 计算
convert conversion 换算 转换
error bug crash fault 错误 报错
folder directory 文件夹 目录
"""
"""A line is one topic. A word finds the others on its line, more weakly than it finds itself."""
