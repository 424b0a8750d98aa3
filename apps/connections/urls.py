from django.urls import path

from apps.connections import views

app_name = "connections"

urlpatterns = [
    path("", views.overview, name="overview"),
    path("welcome/", views.welcome, name="welcome"),
    path("model/", views.model, name="model"),
    path("mail/", views.mail, name="mail"),
    path("secrets/<str:name>/", views.confinement, name="confinement"),
]
