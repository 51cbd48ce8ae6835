from jingu.api.http import router

routes = router("Skills")
